"""Calls to other services. The guard in conftest.py refuses every socket but to loopback."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import boto3
import pytest
from botocore.credentials import DeferredRefreshableCredentials
from botocore.exceptions import ClientError
from botocore.httpsession import URLLib3Session
from botocore.session import Session

from tests.support.in_process import orders, put, run_guarded
from thermodynamo import ThermodynamoError, mock_aws


def buckets():
    return [bucket["Name"] for bucket in boto3.client("s3").list_buckets()["Buckets"]]


def tables():
    return boto3.client("dynamodb").list_tables()["TableNames"]


@pytest.fixture
def own_keys(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "own")


@pytest.fixture
def aws(outside, monkeypatch):
    """Stands in for AWS: whatever the SDK sends goes to the server on loopback."""
    send = URLLib3Session.send

    def redirected(session, request):
        request.url = outside.url
        return send(session, request)

    monkeypatch.setattr(URLLib3Session, "send", redirected)
    return outside


def test_moto_answers_and_starts_empty_in_each_test():
    for _ in range(2):
        with mock_aws():
            assert buckets() == []
            s3 = boto3.client("s3")
            s3.create_bucket(Bucket="files")
            s3.put_object(Bucket="files", Key="a", Body=b"text")
            with mock_aws(capacity="off"):
                assert s3.get_object(Bucket="files", Key="a")["Body"].read() == b"text"
            assert buckets() == ["files"]


def test_a_client_or_session_made_earlier_goes_to_moto_and_its_keys_are_not_refreshed(aws):
    session = Session()
    session._credentials = DeferredRefreshableCredentials(lambda: pytest.fail("Refreshed"), "sso")
    early = session.create_client("s3", "us-east-1")
    with mock_aws():
        for s3 in (early, session.create_client("s3")):
            with pytest.raises(s3.exceptions.NoSuchBucket):
                s3.delete_object(Bucket="files", Key="a")
    assert aws.keys == []


@pytest.mark.parametrize(
    "url", ["https://s3.eu-west-1.amazonaws.com", "https://s3.cn-north-1.amazonaws.com.cn"]
)
def test_a_client_aimed_at_aws_by_its_address_stays_in(url, aws):
    with mock_aws(), pytest.raises((ClientError, ThermodynamoError)):
        boto3.client("s3", endpoint_url=url).delete_object(Bucket="files", Key="a")
    assert aws.keys == []


def test_an_address_that_moto_does_not_know_is_refused():
    with mock_aws(), pytest.raises(ThermodynamoError, match="moto does not know"):
        boto3.client("sqs", endpoint_url="https://unknown.api.aws").list_queues()


def test_without_moto_the_error_says_what_to_do():
    run_guarded("""
sys.modules["moto"] = None
import boto3, pytest, thermodynamo
with thermodynamo.mock_aws(config={"lambda": {"use_docker": False}}) as db:
    assert boto3.client("sts").get_caller_identity()["Account"] == "123456789012"
    with pytest.raises(thermodynamo.ThermodynamoError, match="not sent.*pip install.*passthrough"):
        boto3.client("s3").delete_object(Bucket="files", Key="a")
    db.reset()
""")


def test_the_callers_identity_is_the_same_before_and_after_moto_starts():
    def identity():
        answer = boto3.client("sts").get_caller_identity()
        return answer["Account"], answer["Arn"], answer["UserId"]

    with mock_aws():
        before = identity()
        buckets()
        assert identity() == before


def test_keys_are_fake_in_a_test_and_the_users_own_after_it(own_keys):
    def keys():
        return {os.environ["AWS_ACCESS_KEY_ID"], session.get_credentials().access_key}

    session = boto3.Session()
    boto3.client("s3")  # The default session now holds the user's keys.
    with mock_aws():
        assert keys() == {os.environ["AWS_SESSION_TOKEN"]} == {"thermodynamo"}
        params = {"Bucket": "files", "Key": "a"}
        assert "=own" not in boto3.client("s3").generate_presigned_url("get_object", params)
    assert keys() == {"own"}
    with mock_aws(config={"core": {"mock_credentials": False}}):
        assert keys() == {"own"}


@pytest.mark.parametrize(
    "options",
    [
        {"passthrough": ["s3"]},
        {"config": {"core": {"passthrough": {"services": ["s3"]}}}},
        {"config": {"core": {"passthrough": {"urls": [r"https://files\.s3\."]}}}},
    ],
)
def test_only_what_is_passed_through_goes_out_and_with_the_users_keys(options, aws, own_keys):
    with mock_aws():
        with mock_aws(**options):
            boto3.client("sqs").create_queue(QueueName="jobs")
            s3 = boto3.client("s3")
            s3.delete_object(Bucket="files", Key="a")
        with pytest.raises(s3.exceptions.NoSuchBucket):
            s3.delete_object(Bucket="files", Key="a")
    assert aws.keys == ["own"]


def test_a_client_aimed_elsewhere_goes_there_in_a_test_and_after_it(outside, own_keys):
    with mock_aws():
        s3 = boto3.client("s3", endpoint_url=outside.url)
        s3.delete_object(Bucket="files", Key="a")
    s3.delete_object(Bucket="files", Key="a")
    assert outside.keys == ["own", "own"]


def test_a_client_aimed_elsewhere_needs_no_keys(outside):
    with mock_aws():
        boto3.client("s3", endpoint_url=outside.url).delete_object(Bucket="files", Key="a")
    assert outside.keys == ["thermodynamo"]


def test_motos_config_reaches_moto_and_lasts_one_test():
    from moto.core.exceptions import ServiceNotWhitelisted

    with (
        mock_aws(config={"core": {"service_whitelist": ["sqs"]}}),
        pytest.raises(ServiceNotWhitelisted),
    ):
        buckets()
    with mock_aws():
        assert buckets() == []


def test_reset_empties_both_and_makes_the_declared_tables_again(tmp_path):
    (tmp_path / "table.json").write_text(json.dumps(orders("declared")))
    mock = mock_aws(tables=tmp_path / "table.json")
    with mock as db:
        for reset in (mock.reset, db.reset):
            boto3.client("s3").create_bucket(Bucket="files")
            db.client().create_table(**orders())
            put(db.client(), "a", "declared")
            reset()
            assert (buckets(), tables(), db.state("declared")["items"]) == ([], ["declared"], 0)


def test_a_presigned_url_works_and_a_tests_own_mock_of_requests_stays_on_top():
    import requests
    import responses

    with mock_aws():
        s3 = boto3.client("s3")
        s3.create_bucket(Bucket="files")
        s3.put_object(Bucket="files", Key="a", Body=b"text")
        url = s3.generate_presigned_url("get_object", {"Bucket": "files", "Key": "a"})
        assert requests.get(url).text == "text"
    send = requests.adapters.HTTPAdapter.send
    with mock_aws(), responses.RequestsMock() as own:
        own.get("http://127.0.0.1:1/rates", body="1.1")
        buckets()
        assert requests.get("http://127.0.0.1:1/rates").text == "1.1"
    assert requests.adapters.HTTPAdapter.send is send


@pytest.mark.parametrize("order", [1, -1])
def test_beside_the_tests_own_moto(order):
    import moto
    from moto.dynamodb.models import dynamodb_backends

    with ExitStack() as stack:
        for mock in [moto.mock_aws, mock_aws][::order]:
            stack.enter_context(mock())
        boto3.client("s3").create_bucket(Bucket="files")
        boto3.client("dynamodb").create_table(**orders())
        assert (buckets(), tables()) == (["files"], ["orders"])
        assert dynamodb_backends["123456789012"]["us-east-1"].tables == {}
    assert "AWS_ACCESS_KEY_ID" not in os.environ


def test_moto_has_the_metrics_and_scaling_that_are_not_dynamodbs(dynamo):
    dynamo.client().create_table(**orders())
    put(dynamo.client(), "a")
    dynamo.clock.advance("5m")
    metrics = boto3.client("cloudwatch")
    metrics.put_metric_data(Namespace="shop", MetricData=[{"MetricName": "sales", "Value": 1}])
    [own] = metrics.list_metrics(Namespace="shop")["Metrics"]
    assert own["MetricName"] == "sales"
    for namespace in ("AWS/DynamoDB", "Thermodynamo"):
        ours = dynamo.client("cloudwatch").list_metrics(Namespace=namespace)["Metrics"]
        assert metrics.list_metrics(Namespace=namespace)["Metrics"] == ours != []
    scaling = boto3.client("application-autoscaling")
    scaling.register_scalable_target(
        ServiceNamespace="lambda",
        ResourceId="function:shop:live",
        ScalableDimension="lambda:function:ProvisionedConcurrency",
        MinCapacity=1,
        MaxCapacity=2,
    )
    assert scaling.describe_scalable_targets(ServiceNamespace="lambda")["ScalableTargets"]


def test_a_session_or_a_thread_from_a_test_is_refused_after_it(aws, own_keys):
    def delete(s3):
        s3.delete_object(Bucket="files", Key="a")

    early = boto3.Session().client("s3", "us-east-1")
    with ThreadPoolExecutor(1) as thread:
        with mock_aws():
            session = boto3.Session("own", "own")
            boto3.client("s3")  # This makes the default session.
            thread.submit(int).result()
        with pytest.raises(ThermodynamoError, match="test that is over"):
            thread.submit(delete, early).result()
    with pytest.raises(ThermodynamoError, match="test that is over"):
        delete(session.client("s3"))
    assert aws.keys == []
    delete(early)
    delete(boto3.client("s3", "us-east-1"))
    assert aws.keys == ["own", "own"]


def test_presigning_starts_moto():
    import requests

    with mock_aws():
        url = boto3.client("s3").generate_presigned_url("get_object", {"Bucket": "b-1", "Key": "a"})
        assert "NoSuchBucket" in requests.get(url).text
    with mock_aws():
        form = boto3.client("s3").generate_presigned_post("b-1", "a")
        assert requests.post(form["url"], form["fields"], files={"file": b"a"}).status_code == 404


def test_stop_and_start_can_keep_the_data_as_motos_do():
    mock = mock_aws()
    mock.start(reset=True).client().create_table(**orders())
    boto3.client("s3").create_bucket(Bucket="files")
    for reset, expected in [(False, (["files"], ["orders"])), (True, ([], []))]:
        mock.stop(remove_data=False)
        mock.start(reset=reset)
        assert (buckets(), tables()) == expected
    mock.stop(remove_data=True)
