"""Items, from each format and however a file is saved."""

import gzip
import json
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thermodynamo.errors import ThermodynamoError
from thermodynamo.files.items import json_records
from thermodynamo.files.items.reader import read_items

KEYS = {"id": "S", "at": "N", "absent": "S"}
LONG = "12345678901234567890123456789012345.678"
ITEMS = [
    {"id": {"S": "007"}, "at": {"N": LONG}, "name": {"S": 'Zoë; "Z", 12:30'}},
    {"id": {"S": "8"}, "at": {"N": "2"}},
]
EXPORT = "".join(json.dumps({"Item": item}) + "\n" for item in ITEMS)
PLAIN = [
    f'{{"id": "007", "at": {LONG}, "name": "Zoë; \\"Z\\", 12\\u003a30"}}',
    '{"id": 8, "at": "2"}',
]
CSV = f'id,at,name\n007,{LONG},"Zoë; ""Z"", 12:30"\n8,2,\n'


def page(items, **how):
    last = {"LastEvaluatedKey": ITEMS[0], "ConsumedCapacity": None}
    return json.dumps({"Items": items, "Count": len(items), **last}, **how)


def short(value):
    return ascii(value)[:40]


@pytest.fixture
def save(tmp_path):
    def save(data, name="items"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return save


def items_in(path, keys=KEYS):
    return [item for _, item in read_items(path, keys)]


@pytest.mark.parametrize("resave", [
    str.encode,
    lambda text: ("\ufeff\n" + text + "\n\n").replace("\n", "\r\n").encode(),
    lambda text: gzip.compress(text.encode()),
], ids=["clean", "windows", "gzip"])  # fmt: skip
@pytest.mark.parametrize("text", [
    EXPORT,
    "\n".join(json.dumps(item, indent=1) for item in ITEMS),
    json.dumps(ITEMS),
    page(ITEMS, indent=4),
    page(ITEMS, sort_keys=True),
    page(ITEMS[:1]) + page([]) + "\n" + page(ITEMS[1:]),
    f"[{page(ITEMS[:1])}, {page(ITEMS[1:])}]",
    "\n".join(PLAIN),
    f"[\n{PLAIN[0]},\n{PLAIN[1]}\n]",
    f'{{"Items": [{PLAIN[0]}, {PLAIN[1]}]}}',
    json.dumps({"orders": [{"PutRequest": {"Item": item}} for item in ITEMS]}),
    f'$ion_1_0 {{Item:{{id:"007",at:{LONG},name:"Zoë; \\"Z\\", 12:30"}}}}\n$ion_1_0 {{\n Item: {{ // }}\n id:"8", at:2.}}\n}}',
    json.dumps({"ModelName": "m", "DataModel": [{"TableName": "any", "TableData": ITEMS[:1], "TableFacets": [{"TableData": ITEMS[1:]}]}]}, indent=1),
    CSV,
    CSV.replace("8,2,", "\ufeffid,at,name\n8,2"),
    f'Orders, by id\n\nID;At;name;\n007;{LONG.replace(".", ",")};"Zoë; ""Z"", 12:30";\n;;;\n8;2;;\n',
    f'id\tat\tname\n007\t{LONG}\tZoë; "Z", 12:30\n8\t2\t\n',
    f'id, at, name\n007, {LONG}, "Zoë; ""Z"", 12:30"\n8 , 2\n',
    CSV.replace("id,at,name", '"id (S)","at (N)","name (S)"'),
], ids=short)  # fmt: skip
def test_the_same_items_however_they_are_saved(save, text, resave):
    assert items_in(save(resave(text))) == ITEMS


@pytest.mark.parametrize(("text", "lines"), [
    ("\n" + EXPORT, [2, 3]),
    (page(ITEMS, indent=1), [3, 14]),
    ('Title\nid,n\na,"1\n2"\n\nb,3\n', [3, 6]),
    ("", []),
    ("[]", []),
], ids=short)  # fmt: skip
def test_each_item_has_the_line_that_it_starts_on(save, text, lines):
    assert [line for line, _ in read_items(save(text), KEYS)] == lines


@pytest.mark.parametrize(("text", "keys", "item"), [
    ('{"id": "AQ==", "n": 1e2, "l": [null, true], "m": {"S": ""}}', {"id": "B"},
     {"id": {"B": "AQ=="}, "n": {"N": "100"}, "l": {"L": [{"NULL": True}, {"BOOL": True}]}, "m": {"M": {"S": {"S": ""}}}}),
    ('{"Items": [1], "id": 1.50}', {"id": "S"}, {"Items": {"L": [{"N": "1"}]}, "id": {"S": "1.50"}}),
    ('{"Item": {"S": "a"}}', {"Item": "S"}, {"Item": {"S": "a"}}),
    ('id,"zip, US",note\n a ,02134,"x\r\ny"\n', {"id": "S"}, {"id": {"S": " a "}, "zip, US": {"S": "02134"}, "note": {"S": "x\r\ny"}}),
    ("Orders\nid;n\na;1,5\n", {}, {"id": {"S": "a"}, "n": {"S": "1,5"}}),
    ("id\nid\n", {"id": "S"}, {"id": {"S": "id"}}),
    ('"id","l","m","s"\n"a","[{""N"":""1""}]","{""k"":{""BOOL"":true}}","{""k"":1}"\n', {"id": "S"},
     {"id": {"S": "a"}, "l": {"L": [{"N": "1"}]}, "m": {"M": {"k": {"BOOL": True}}}, "s": {"S": '{"k":1}'}}),
    ('id (S),s (SS),n (NS),b (BOOL),z (NULL),l (L)\na,"{ ""y"", ""x"" }","{ 2, 1.5 }",false,true,[ ]\n', {},
     {"id": {"S": "a"}, "s": {"SS": ["x", "y"]}, "n": {"NS": ["1.5", "2"]}, "b": {"BOOL": False}, "z": {"NULL": True}, "l": {"L": []}}),
    ('"id","l","m"\n"a","[]","{}"\n', {"id": "S"}, {"id": {"S": "a"}, "l": {"L": []}, "m": {"M": {}}}),
    ('$ion_1_0 {Item:{id:"}",n:6d2,b:{{//8=}},t:false,z:null,s:$dynamodb_SS::["y","x"],ns:$dynamodb_NS::[1.5],bs:$dynamodb_BS::[{{AQ==}}],l:[{k:12.}]}}', {},
     {"id": {"S": "}"}, "n": {"N": "600"}, "b": {"B": "//8="}, "t": {"BOOL": False}, "z": {"NULL": True}, "s": {"SS": ["x", "y"]},
      "ns": {"NS": ["1.5"]}, "bs": {"BS": ["AQ=="]}, "l": {"L": [{"M": {"k": {"N": "12"}}}]}}),
    ('$ion_1_0 {Item:{id:"' + "x" * 300_000 + '"}}', {}, {"id": {"S": "x" * 300_000}}),
], ids=short)  # fmt: skip
def test_the_types_of_values(save, text, keys, item):
    assert items_in(save(text), keys) == [item]


@pytest.mark.parametrize(("data", "line", "message"), [
    (EXPORT + '{"Item": {"id"', 3, "not valid JSON"),
    ('{"id": "a",\n"n": }', 2, "starts on line 1"),
    ('[{"id": "a"}\n{"id": "b"}]', 2, "Expecting ',' or ']'"),
    (page(ITEMS, indent=1)[:-1], 36, "the end of the file"),
    ('{"id": "a"}\n7', 2, "must be a JSON object"),
    ('{"id": "a", "m": {"k": 1, "k": 2}}', 1, "'k' is given twice"),
    ('{"id": {"S": "a", "note": "b"}}', 1, "'id' is not so"),
    ('{"id": {"S": "a"}, "l": {"L": [{"N": 1}]}}', 1, "'l' is not so"),
    ('{"id": {"S": "a"}, "s": {"SS": ["a", "a"]}}', 1, "duplicates"),
    ('{"id": "a", "n": NaN}', 1, "refuses 'n'"),
    (f'{{"id": "a", "n": {LONG}9}}', 1, "38 significant digits"),
    ('{"id": "a", "n": ' + "[" * 40 + "]" * 40 + "}", 1, "Nesting"),
    ('{"id": "a", "n": ' + "[" * 100_000, 1, "nested too deeply"),
    ('{"id": "' + "x" * 410_000 + '"}', 1, "limit is 400KB"),
    ('{"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": {"id": {"S": "a"}}}', 1, "incremental"),
    ('$ion_1_0 {Item:{id:"a"}}\n$ion_1_0 {Item:{id:', 2, "not valid Ion"),
    ('$ion_1_0 {Item:{id:"a",at:2026T}}', 1, "no type for Ion's timestamp"),
    ('$ion_1_0 {Item:{id:"a",id:"b"}}', 1, "'id' is given twice"),
    ('$ion_1_0 {Item:{id:"a",s:$dynamodb_NS::["1"]}}', 1, "must be of the type N"),
    ('$ion_1_0 {Record:{Metadata:{WriteTimestampMicros:1.},Keys:{id:"a"}}}', 1, "incremental"),
    ('{"DataModel": [{"TableName": "a"}, {"TableName": "b"}]}', 1, "has 2 tables"),
    (b'{"id": "a"}\n{"id": "Zo\xeb"}', 2, "UTF-8"),
    (EXPORT.encode("utf-16"), 1, "UTF-8"),
    (gzip.compress(EXPORT.encode(), mtime=0)[:-9], 1, "cut short"),
    ("key,n\na,1\n", 1, "no column 'id'"),
    ('id,at\na,"1,5"\n', 2, "refuses 'at'"),
    ("id;at\na;1.234\n", 2, "thousands mark"),
    ("id;at\na;1,234\n", 2, "thousands mark"),
    ("id,n,m\na,1,x\nTotal,1,\n", 3, "looks like a total"),
    ('// Seeds\n{"id": "a"}', 1, "no column 'id'"),
    ('{"id": "a"}\n// Seeds\n', 2, "Expecting value at '// Seeds'"),
    ("id,\na,1\n", 2, "Column 2 has a value but no heading"),
    (",id\n0,a\n", 2, "Column 1 has a value but no heading"),
    ("id,at\na,soon\n", 2, "numeric value: soon."),
    ('{"id": "a"}\n{"id": "\\ud83d"}', 2, "half of a character"),
    ("id,n\na,1\n2 rows\n", 3, "one cell"),
    ("id (S),b (BOOL)\na,maybe\n", 2, "not of b's type"),
], ids=short)  # fmt: skip
def test_a_mistake_has_its_file_and_line(save, data, line, message):
    with pytest.raises(ThermodynamoError, match=f"items:{line}: .*{re.escape(message)}"):
        items_in(save(data))


@pytest.mark.parametrize("start", ['{"id": "', "id\n"])
def test_an_endless_record_is_refused(save, start):
    with pytest.raises(ThermodynamoError, match="16MB"):
        items_in(save(gzip.compress(start.encode() + b"x" * 40 * 1024**2, 1)))


def test_a_missing_file(tmp_path):
    with pytest.raises(ThermodynamoError, match="absent: Cannot read it: No such file"):
        items_in(tmp_path / "absent")


def test_an_export_s_folder_is_held_to_its_manifest(save, tmp_path):
    folder, lines = "AWSDynamoDB/0123-abc", EXPORT.encode().splitlines()
    entries = [{"itemCount": 1, "dataFileS3Key": f"x/{folder}/data/{n}.json.gz"} for n in "ab"]
    manifest = save("\n".join(map(json.dumps, entries)), f"{folder}/manifest-files.json")
    save(gzip.compress(lines[0]), f"{folder}/data/a.json.gz")
    second = save(gzip.compress(lines[1]), f"{folder}/data/b.json.gz")
    for path in (manifest, *manifest.parents[:3], second.parent):
        assert items_in(path) == ITEMS

    second.write_bytes(gzip.compress(b""))
    with pytest.raises(ThermodynamoError, match=r"b\.json\.gz:1: The manifest says"):
        items_in(tmp_path)
    second.unlink()
    with pytest.raises(ThermodynamoError, match=r"manifest-files\.json:2: data/b.* is missing"):
        items_in(tmp_path)
    save("", "AWSDynamoDB/0456-def/manifest-files.json")
    with pytest.raises(ThermodynamoError, match="holds 2 exports"):
        items_in(tmp_path)


@pytest.mark.parametrize("form", ["scan", "csv"])
def test_a_large_file_is_never_held_whole(save, form):
    note, count = "x" * 2000, 4000
    items = [{"id": {"S": str(n)}, "note": {"S": note}} for n in range(count)]
    rows = "id,note\n" + "".join(f"{n},{note}\n" for n in range(count))
    path, shares = save(page(items) if form == "scan" else rows), []
    tracemalloc.start()
    try:
        found = read_items(path, KEYS, shares.append)
        assert all(item == wanted for (_, item), wanted in zip(found, items, strict=True))
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()
    assert shares == pytest.approx([0.25, 0.5, 0.75, 1, 1], abs=0.08)


@settings(max_examples=60)
@given(st.lists(st.text(), max_size=8), st.integers(40, 90), st.sampled_from([None, 2]))
def test_json_may_be_cut_into_pieces_anywhere(tmp_path_factory, texts, ahead, indent):
    items = [{"id": {"S": text}, "b": {"BOOL": False}} for text in texts]
    path = tmp_path_factory.getbasetemp() / "pieces.json"
    path.write_text(" " * (64 * 1024 - ahead) + page(items, indent=indent) + json.dumps(items))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_AHEAD_CHARACTERS", ahead)
        assert items_in(path) == items * 2
