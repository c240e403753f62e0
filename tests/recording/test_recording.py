import os
import random
import zlib
from contextlib import contextmanager

import pytest

from tests.support.every_request import SECRET, create_orders, every_kind_of_request, key
from tests.support.server import run_command
from thermodynamo import Database, ThermodynamoError
from thermodynamo.recording.blocks import FIRST_LINE, RecordedTable
from thermodynamo.recording.changed_bytes import changed_bytes
from thermodynamo.recording.reader import Recording
from thermodynamo.recording.recorder import Recorder, create_recording, recording_to


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.recording"


@contextmanager
def recorded(path):
    with Database() as db, recording_to(path, db._service.db):
        create_orders(db.client())
        yield db


def requests(recording):
    return [request for _, request in recording.requests()]


def unpacked(path):
    rest, bodies = path.read_bytes().removeprefix(FIRST_LINE), b""
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        bodies, rest = bodies + zlib.decompress(rest[4:end]), rest[end:]
    return bodies


def test_a_server_records_every_request_with_no_values_for_its_owner_alone(start_server, path):
    path.write_bytes(FIRST_LINE + b"an older one")
    path.chmod(0o644)
    server = start_server("--in-memory", "--record", path)
    create_orders(server.client())
    expected = every_kind_of_request(server.client())
    assert server.stop() == 0
    recording = Recording(path)
    found = [
        (
            [action.shape.kind for action in each.actions],
            sum(action.read_units + action.write_units for action in each.actions),
        )
        for each in requests(recording)
    ]
    assert found == [([], 0), *expected]
    assert recording.warning is None
    assert recording.tables["orders"].key_names("by_status") == ("status", "sk")
    assert b"ann" in unpacked(path)
    assert SECRET.encode() not in unpacked(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_write_has_its_sizes_and_its_keys_in_each_index(path):
    with recorded(path) as db:
        for status in ("open", "paid"):
            item = key("a", "b") | {"status": {"S": status}, "text": {"S": "x" * 2000}}
            db.client().put_item(TableName="orders", Item=item)
    first, second = (each.actions[0] for each in requests(Recording(path))[1:])
    assert (first.old_bytes, first.new_bytes, first.changed_bytes) == (0, 2020, 2020)
    assert (second.old_bytes, second.new_bytes, second.changed_bytes) == (2020, 2020, 4)
    assert (second.key(), second.units, second.write_units) == (key("a", "b"), 2, 6)
    assert [(each.index, each.key(), each.units) for each in second.index_writes] == [
        ("by_status", {"status": {"S": status}, "sk": {"S": "b"}}, 2) for status in ("open", "paid")
    ]


def strings(*texts):
    return {"L": [{"S": each} for each in texts]}


@pytest.mark.parametrize(
    ("old", "new", "size_bytes"),
    [
        (strings("aaaa", "bb"), strings("aaaa", "bb", "c"), 1),
        (strings("aaaa", "bb"), strings("c", "aaaa", "bb"), 1),
        (strings("aaaa", "bb"), strings("aaaa", "cc"), 2),
        ({"SS": ["aaaa", "bb"]}, {"SS": ["bb", "aaaa", "c"]}, 1),
        ({"M": {"a": {"S": "aaaa"}, "b": {"S": "bb"}}}, {"M": {"a": {"S": "aaaa"}}}, 3),
        ({"BOOL": True}, {"S": "yes"}, 3),
    ],
)
def test_a_change_is_measured_inside_maps_lists_and_sets(old, new, size_bytes):
    assert changed_bytes({"x": old}, {"x": new}) == size_bytes


def test_a_table_is_described_again_when_it_changes(path):
    with recorded(path) as db:
        db.client().update_table(TableName="orders", TableClass="STANDARD_INFREQUENT_ACCESS")
        for _ in range(2):
            db.client().get_item(TableName="orders", Key=key("a", "b"))
    tables = [each for each in Recording(path).blocks() if isinstance(each, RecordedTable)]
    assert [each.description.table_class for each in tables] == [None, "STANDARD_INFREQUENT_ACCESS"]


@pytest.fixture
def whole(path, monkeypatch):
    monkeypatch.setattr("thermodynamo.recording.recorder._BLOCK_ACTIONS", 2)
    with recorded(path) as db:
        client = db.client()
        for n in range(5):
            client.get_item(TableName="orders", Key=key("a", str(n)))
    return path.read_bytes()


def test_a_recording_cut_anywhere_is_read_as_far_as_it_goes(path, whole):
    everything, counts = requests(Recording(path)), set()
    for length in reversed(range(1, len(whole))):
        os.truncate(path, length)
        recording = Recording(path)
        found = requests(recording)
        assert found == everything[: len(found)]
        assert "is cut off" in recording.warning
        assert f"{len(found)} requests" in recording.warning
        counts.add(len(found))
    assert counts == {0, 2, 4, 6}


def test_damage_is_never_taken_for_a_whole_recording(path, whole):
    everything, draw = requests(Recording(path)), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[draw.randrange(len(whole))] ^= 1 << draw.randrange(8)
        path.write_bytes(damaged)
        recording = Recording(path)
        try:
            found = requests(recording)
        except ThermodynamoError:
            continue
        assert found == (everything[: len(found)] if recording.warning else everything)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: b"tables: {}\n", "is not a recording"),
        (lambda whole: whole.replace(b" 1\n", b" 2\n", 1), "newer Thermodynamo"),
        (lambda whole: whole.replace(b"\n", b"\r\n"), "copied as text"),
        (lambda whole: whole + whole, "cannot be joined"),
        (lambda whole: whole[:60] + b"xxxx" + whole[64:], "damaged at byte 25"),
    ],
)
def test_a_bad_file_names_its_cause(path, whole, change, message):
    path.write_bytes(change(whole))
    with pytest.raises(ThermodynamoError, match=message):
        requests(Recording(path))


def test_another_file_is_not_overwritten(path):
    path.write_text("notes")
    done = run_command("serve", "--in-memory", "--port", "0", "--record", path)
    assert (done.returncode, path.read_text()) == (2, "notes")
    assert "is not a recording" in done.stderr
    with pytest.raises(ThermodynamoError, match="No such file"):
        create_recording(path.parent / "missing" / "run")


def test_a_full_disk_stops_the_recording_and_no_request(path, caplog):
    class Full:
        closed = False

        def write(self, _):
            raise OSError(28, "No space left on device")

    create_recording(path)
    recorder = Recorder(path)
    file, recorder._file = recorder._file, Full()
    with Database() as db:
        recorder.follow(db._service.db)
        create_orders(db.client())
    recorder._file = file
    recorder.close(end=True)
    recording = Recording(path)
    assert (requests(recording), bool(recording.warning)) == ([], True)
    assert "No space left" in caplog.text
