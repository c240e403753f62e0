"""aioboto3 pins its own botocore, so `make test-async` runs these in a second environment."""

import asyncio

import pytest

from tests.support.in_process import orders
from thermodynamo import intercept

aiobotocore = pytest.importorskip("aiobotocore.session", reason="Run `make test-async`.")


def test_aioboto3_with_no_credentials(dynamo):
    import aioboto3

    async def main():
        async with aioboto3.Session().resource("dynamodb") as dynamodb:
            table = await dynamodb.create_table(**orders())
            await asyncio.gather(*(table.put_item(Item={"id": str(n)}) for n in range(20)))
            return (await table.scan())["Count"]

    assert asyncio.run(main()) == 20 == dynamo.state("orders")["items"]


def test_other_services_go_to_moto(dynamo):
    async def main():
        async with aiobotocore.get_session().create_client("s3") as s3:
            await s3.create_bucket(Bucket="files")
            await s3.put_object(Bucket="files", Key="a", Body=b"text")
            async with (await s3.get_object(Bucket="files", Key="a"))["Body"] as body:
                text = await body.read()
            with pytest.raises(s3.exceptions.NoSuchKey):
                await s3.get_object(Bucket="files", Key="b")
        async with aiobotocore.get_session().create_client("sts") as sts:
            return text, (await sts.get_caller_identity())["Account"]

    assert asyncio.run(main()) == (b"text", "123456789012")


def test_a_client_aimed_elsewhere_goes_out_with_the_users_keys(outside, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "own")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "own")

    async def main():
        async with aiobotocore.get_session().create_client("s3", endpoint_url=outside.url) as s3:
            await s3.delete_object(Bucket="files", Key="a")

    with intercept():
        asyncio.run(main())
    assert outside.keys == ["own"]


@pytest.mark.parametrize("mode", ["legacy", "standard", "adaptive"])
def test_waiters_and_retries_take_virtual_time(mode):
    from aiobotocore.config import AioConfig

    config = AioConfig(retries={"mode": mode, "total_max_attempts": 30})

    async def main():
        async with aiobotocore.get_session().create_client("dynamodb", config=config) as client:
            await client.create_table(**orders(write=1))
            await client.get_waiter("table_exists").wait(TableName="orders")
            for n in range(11):
                item = {"id": {"S": str(n)}, "note": {"S": "x" * 30_000}}
                await client.put_item(TableName="orders", Item=item)

    with intercept(settings={"burst.seconds": 0, "control.delays": "real"}) as db:
        began = db.clock.time()
        asyncio.run(asyncio.wait_for(main(), 60))
        assert db.clock.time() - began > 310
        assert db.state("orders")["items"] == 11
