"""Which calls reach the database, and that none of them reaches anything else."""

import asyncio
import inspect
import json
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime

import boto3
import pytest
from botocore import configprovider
from botocore.config import Config
from botocore.credentials import CredentialResolver, DeferredRefreshableCredentials
from botocore.exceptions import ParamValidationError
from botocore.session import Session
from botocore.stub import Stubber
from botocore.utils import IMDSRegionProvider
from pynamodb.attributes import UnicodeAttribute
from pynamodb.models import Model

from tests.support.in_process import orders, put, run_guarded
from thermodynamo import Database, ThermodynamoError, intercept

reads_endpoint_variables = pytest.mark.skipif(
    not hasattr(configprovider, "ConfiguredEndpointProvider"), reason="It takes boto3 1.28."
)


def names():
    return boto3.client("dynamodb").list_tables()["TableNames"]


@pytest.fixture
def url():
    with Database() as db:
        yield db.serve()


def own_client(service, url):
    return boto3.Session("own", "own").client(service, "us-east-1", endpoint_url=url)


def create(name="orders"):
    boto3.client("dynamodb").create_table(**orders(name))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_every_service_answers_with_no_credentials_region_or_lookup(dynamo, monkeypatch, mode):
    monkeypatch.setenv("AWS_DEFAULTS_MODE", mode)
    monkeypatch.setattr(CredentialResolver, "load_credentials", lambda _: pytest.fail("A lookup"))
    monkeypatch.setattr(IMDSRegionProvider, "provide", lambda _: pytest.fail("A lookup"))
    table = boto3.resource("dynamodb").create_table(**orders(write=5, stream=True))
    table.put_item(Item={"id": "a", "blob": b"\xff"})
    assert table.get_item(Key={"id": "a"})["Item"] == {"id": "a", "blob": b"\xff"}
    assert len(boto3.client("dynamodbstreams").list_streams()["Streams"]) == 1
    scaling = boto3.client("application-autoscaling")
    assert scaling.describe_scalable_targets(ServiceNamespace="dynamodb")["ScalableTargets"] == []
    began = dynamo.clock.now()
    dynamo.clock.advance("5m")
    points = boto3.client("cloudwatch").get_metric_statistics(
        Namespace="AWS/DynamoDB",
        MetricName="ConsumedWriteCapacityUnits",
        Dimensions=[{"Name": "TableName", "Value": "orders"}],
        StartTime=began.timestamp() - 120,
        EndTime=dynamo.clock.now(),
        Period=60,
        Statistics=["Sum"],
    )
    assert sum(point["Sum"] for point in points["Datapoints"]) == 1


def test_a_client_made_earlier_is_caught_and_its_role_is_not_assumed():
    session = Session()
    session._credentials = DeferredRefreshableCredentials(lambda: pytest.fail("Refreshed"), "role")
    client = session.create_client("dynamodb", "eu-west-1", endpoint_url="http://127.0.0.1:1")
    for _ in range(2):
        with intercept() as db:
            client.create_table(**orders())
            assert db.state("orders")["items"] == 0


@pytest.mark.parametrize("keys", [{}, {"aws_access_key_id": "own", "aws_secret_access_key": "own"}])
@pytest.mark.parametrize(
    ("service", "method"), [("dynamodb", "list_tables"), ("sqs", "list_queues")]
)
def test_a_client_made_in_a_test_refuses_to_call_aws_after_it(service, method, keys):
    with intercept():
        client = boto3.client(service, **keys)
    with pytest.raises(ThermodynamoError, match="was not sent to AWS"):
        getattr(client, method)()
    with Stubber(client) as stubber:
        stubber.add_response(method, {})
        assert getattr(client, method)() == {}


def test_a_real_endpoint_is_used_again_afterwards(url):
    client = own_client("dynamodb", url)
    client.create_table(**orders())
    with intercept():
        assert client.list_tables()["TableNames"] == []
    assert client.list_tables()["TableNames"] == ["orders"]


def test_a_databases_own_clients_reach_only_it(dynamo):
    with Database() as other:
        client = other.client()
        client.create_table(**orders())
        assert [table.name for table in other.resource().tables.all()] == ["orders"]
        assert names() == []
    with pytest.raises(ThermodynamoError, match="closed"):
        client.list_tables()
    with pytest.raises(ThermodynamoError, match="not 's3'"):
        dynamo.client("s3")


def test_the_sdk_still_validates_and_discovers(dynamo):
    client = boto3.client("dynamodb", config=Config(endpoint_discovery_enabled=True))
    assert client.list_tables()["TableNames"] == []
    with pytest.raises(ParamValidationError):
        client.put_item(TableName="orders", Item={"id": "bare"})


@pytest.mark.dynamo(settings={"control.delays": "real"})
def test_pynamodb(no_sleep):
    class Order(Model):
        class Meta:
            table_name = "orders"
            billing_mode = "PAY_PER_REQUEST"

        id = UnicodeAttribute(hash_key=True)

    Order.create_table(wait=True)
    Order("a").save()
    assert [order.id for order in Order.scan()] == ["a"]


def test_threads_lose_no_update(dynamo):
    client = boto3.client("dynamodb")
    client.create_table(**orders())

    def add(_):
        return client.update_item(
            TableName="orders",
            Key={"id": {"S": "a"}},
            UpdateExpression="ADD n :one",
            ExpressionAttributeValues={":one": {"N": "1"}},
            ReturnValues="ALL_NEW",
        )["Attributes"]["n"]["N"]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(map(int, pool.map(add, range(400)))) == list(range(1, 401))


@reads_endpoint_variables
def test_another_process_shares_the_database_by_its_environment(dynamo, dynamo_endpoint):
    create()
    code = (
        "import boto3; client = boto3.client('dynamodb');"
        f"assert client.meta.endpoint_url == {dynamo_endpoint!r};"
        "client.put_item(TableName='orders', Item={'id': {'S': 'a'}})"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert dynamo.state("orders")["items"] == 1


@reads_endpoint_variables
def test_another_process_cannot_reach_aws_with_another_service(dynamo_endpoint):
    run_guarded(
        f"import boto3; assert boto3.client('sqs').meta.endpoint_url == {dynamo_endpoint!r}"
    )
    assert boto3.client("sqs").list_queues().get("QueueUrls", []) == []


def test_importing_the_package_and_its_plugin_loads_nothing_else():
    code = "import json, sys, thermodynamo.testing.plugin; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    ours = {name for name in loaded if name.startswith(("thermodynamo.", "boto", "msgspec"))}
    options = ("plugin", "pytest_options", "run_options", "pytest_harsh", "harsh")
    light = {"errors", "testing", *(f"testing.{each}" for each in options)}
    assert ours == {f"thermodynamo.{each}" for each in light}


def test_a_test_of_dynamodb_alone_loads_neither_moto_nor_asyncio():
    code = (
        "import boto3, sys, thermodynamo; thermodynamo.mock_aws().start();"
        "boto3.client('dynamodb').list_tables(); boto3.client('sts').get_caller_identity();"
        "assert not {'moto', 'asyncio'} & sys.modules.keys()"
    )
    run_guarded(code)


def test_each_kind_of_function_gets_a_fresh_database_each_time():
    def plain():
        create()
        return names()

    def generator():
        create()
        yield names()

    async def coroutine():
        await asyncio.sleep(0)
        return plain()

    async def async_generator():
        yield plain()

    async def collect(values):
        return [value async for value in values]

    for decorate in (intercept, intercept()):
        assert decorate(plain)() == ["orders"]
        assert list(decorate(generator)()) == [["orders"]]
        assert inspect.iscoroutinefunction(decorate(coroutine))
        assert asyncio.run(decorate(coroutine)()) == ["orders"]
        assert asyncio.run(collect(decorate(async_generator)())) == [["orders"]]


def test_an_inner_interception_shares_the_database_unless_it_has_options():
    mock = intercept()
    outer = mock.start()
    create()
    with intercept() as inner:
        assert inner is outer
    with intercept(capacity="off"):
        assert names() == []
    assert names() == ["orders"]
    mock.stop()
    with pytest.raises(ThermodynamoError, match="before start"):
        mock.stop()


def test_a_shared_database_lasts_until_its_last_interception_stops():
    first, second = intercept(), intercept()
    first.start()
    second.start()
    create()
    first.stop()
    assert names() == ["orders"]
    second.stop()


def test_a_test_case_keeps_one_database_from_set_up_to_clean_up():
    seen = []

    @intercept(settings={"limits.scale": 2})
    class Case(unittest.TestCase):
        def setUp(self):
            create()
            self.addCleanup(lambda: seen.append(names()))

        def test_one(self):
            create("one")

        def test_two(self):
            create("two")

    result = unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(unittest.TestResult())
    assert (result.errors, seen) == ([], [["one", "orders"], ["orders", "two"]])


@intercept
class TestAPlainClass:
    @classmethod
    def setup_class(cls):
        assert names() == []

    def setup_method(self):
        create()

    def teardown_method(self, method):
        assert names() == ["orders", method.__name__]

    @pytest.mark.parametrize("key", ["a", "b"])
    def test_method(self, key, tmp_path):
        create("test_method")
        put(boto3.client("dynamodb"), key)
        assert boto3.client("dynamodb").scan(TableName="orders")["Count"] == 1


def test_a_reply_has_a_date(dynamo):
    headers = dynamo.client().list_tables()["ResponseMetadata"]["HTTPHeaders"]
    assert abs(parsedate_to_datetime(headers["date"]).timestamp() - dynamo.clock.time()) < 60
