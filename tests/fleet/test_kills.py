"""Three routers, killed at random under counters and transfers."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from threading import Event, Semaphore

from tests.durability.crashes import survive
from tests.support.requests import index, item, plain, table, values
from tests.support.server import Refused

KILLS = int(os.environ.get("KILLS", "4"))
ACCOUNTS = [f"account-{n}" for n in range(6)]
COUNTERS = ["counter-0", "counter-1"]
OPENING = 1000


def adding(key, amount):
    change = {"UpdateExpression": "ADD n :n", "ExpressionAttributeValues": values(n=amount)}
    return {"TableName": "orders", "Key": item(id=key), **change}


def test_nothing_is_lost_and_the_total_is_constant(start_router):
    def start():
        return start_router("--set", "limits.scale=1000")

    routers, done, answered = [start() for _ in range(3)], Event(), Semaphore(0)
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    request = table(gsi=[index("by_n", "n:N")], StreamSpecification=stream)
    arn = routers[0].call("CreateTable", **request)["TableDescription"]["LatestStreamArn"]
    for account in ACCOUNTS:
        routers[0].call("UpdateItem", **adding(account, OPENING))

    def until_answered(draw, operation, **request):
        """As an SDK would. Returns the answer, and how many attempts may have been done unseen."""
        unseen = -1
        while True:
            unseen += 1
            try:
                answer = draw.choice(routers).call(operation, **request)
            except (OSError, HTTPException):
                continue
            except Refused as refusal:
                if refusal.status != 500:
                    raise
                continue
            answered.release()
            return answer, unseen

    def work(seed):
        draw, added, unsure = random.Random(seed), Counter(), Counter()
        try:
            while not done.is_set():
                source, target = draw.sample(ACCOUNTS, 2)
                amount, counter = draw.randint(1, 9), draw.choice(COUNTERS)
                moves = [{"Update": adding(source, -amount)}, {"Update": adding(target, amount)}]
                token = draw.randbytes(8).hex()
                until_answered(
                    draw, "TransactWriteItems", TransactItems=moves, ClientRequestToken=token
                )
                unsure[counter] += until_answered(draw, "UpdateItem", **adding(counter, 1))[1]
                added.update({source: -amount, target: amount, counter: 1})
                gets = [{"Get": {"TableName": "orders", "Key": item(id=each)}} for each in ACCOUNTS]
                found = until_answered(draw, "TransactGetItems", TransactItems=gets)[0]["Responses"]
                assert sum(plain(each["Item"])["n"] for each in found) == OPENING * len(ACCOUNTS)
        finally:
            done.set()
        return added, unsure

    draw, added, unsure = random.Random(0), Counter(), Counter()
    with ThreadPoolExecutor(6) as pool:
        workers = [pool.submit(work, seed) for seed in range(6)]
        try:
            for kill in range(KILLS):
                for _ in range(draw.randint(20, 80)):
                    assert done.is_set() or answered.acquire(timeout=30)
                victim = draw.randrange(3) if kill else 0  # The first is the leader.
                routers[victim].stop(kill=True)
                routers[victim] = start()
        finally:
            done.set()
        for worker in workers:
            added.update(worker.result()[0])
            unsure.update(worker.result()[1])

    def scan(**where):
        items = routers[0].call("Scan", TableName="orders", **where)["Items"]
        return sorted((plain(each)["id"], plain(each)["n"]) for each in items)

    final = dict(scan())
    assert [final[each] for each in ACCOUNTS] == [OPENING + added[each] for each in ACCOUNTS]
    assert all(0 <= final[each] - added[each] <= unsure[each] for each in COUNTERS)
    assert scan(IndexName="by_n") == scan()
    assert routers[1].state()["items"] == len(final)

    router, replayed = routers[2], {}
    (shard,) = router.call("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"]
    where = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
    page = router.call("GetRecords", **router.call("GetShardIterator", **where))
    while page["Records"]:
        for record in page["Records"]:
            old, new = (plain(record["dynamodb"].get(i, {})) for i in ("OldImage", "NewImage"))
            assert replayed.get(new["id"]) == old.get("n")
            replayed[new["id"]] = new["n"]
        page = router.call("GetRecords", ShardIterator=page["NextShardIterator"])
    assert replayed == final
    print(f"{KILLS} kills, {sum(added[each] for each in COUNTERS)} transfers and increments")


def test_a_lone_router_is_killed_with_its_index_behind(database):
    survive(["--store", database], kills=max(3, KILLS // 2), seed=0)
