"""Small applications, each with a different bottleneck, and a way to record them."""

from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from random import Random
from uuid import UUID

from tests.support.engine import Engine
from tests.support.load import play
from tests.support.requests import index, item, table
from tests.support.server import Refused
from thermodynamo.capacity.settings import read_settings
from thermodynamo.profile.load import RecordedLoad
from thermodynamo.profile.report import report
from thermodynamo.recording.recorder import recording_to

TEST_USERS = ["alice", "bob", "carol"]


@contextmanager
def recorded(path, definition=None):
    engine = Engine()
    engine.call("CreateTable", **(definition or table("pk sk")))
    with recording_to(path, engine.db):
        yield engine


def profiled(path, *, rates=(), keys=(), settings=None):
    return report(RecordedLoad(path, read_settings(settings or {}), rates, keys))


class Application:
    """`run` is one user's action. A test has three users, and production has a million."""

    definition = table("pk sk")

    def __init__(self, engine, in_production=False):
        self.engine, self.in_production, self.random = engine, in_production, Random(1)
        self.set_up()

    def set_up(self):
        pass

    def call(self, operation, **request):
        with suppress(Refused):  # Each call is offered, whatever came of the last.
            self.engine.call(operation, TableName="orders", **request)

    def user(self):
        if self.in_production:
            return f"u{self.random.randrange(10**6)}"
        return self.random.choice(TEST_USERS)

    def uuid(self):
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def now(self, n):
        moment = datetime.fromtimestamp((self.engine.now_us + n % 1000) / 1e6, UTC)
        return moment.isoformat(timespec="microseconds")

    def __call__(self, n):
        self.run(n)
        return 1

    @classmethod
    def record(cls, path, seconds=100, rate=2):
        with recorded(path, cls.definition) as engine:
            play(engine, seconds, rate, cls(engine))
        return path


class Shop(Application):
    """Every order also updates one counter."""

    def run(self, n):
        self.call("PutItem", Item=item(pk=f"USER#{self.user()}", sk=f"ORDER#{self.uuid()}"))
        self.call(
            "UpdateItem",
            Key=item(pk="STATS", sk="orders"),
            UpdateExpression="ADD placed :one",
            ExpressionAttributeValues={":one": {"N": "1"}},
        )


class Tickets(Application):
    """Four in five tickets are filed under one status, in an index that is sorted by time."""

    definition = table("pk", gsi=[index("by_status", "status created")])

    def run(self, n):
        status = "filed" if n % 5 else "urgent"
        ticket = item(pk=self.uuid(), status=status, created=self.now(n), text="x" * 1500)
        self.call("PutItem", Item=ticket)


class Flags(Application):
    """Each page reads its user's item, and the one large item that holds the feature flags."""

    def set_up(self):
        self.call("PutItem", Item=item(pk="flags", sk="live", body="x" * 14_000))

    def run(self, n):
        self.call("GetItem", Key=item(pk=f"USER#{self.user()}", sk="PROFILE"))
        self.call("GetItem", Key=item(pk="flags", sk="live"), ConsistentRead=True)


class Notes(Application):
    """Its keys are well spread, but its index has less capacity than its table."""

    definition = table("pk sk", (5, 100), gsi=[index("by_author", "author sk", (5, 12))])

    def run(self, n):
        note = item(pk=self.uuid(), sk=self.now(n), author=self.user(), text="x" * 2500)
        self.call("PutItem", Item=note)


class Chat(Application):
    """All messages are in one item collection, which a local index keeps in one partition."""

    definition = table("pk sk", lsi=[index("by_sender", "pk sender")])

    def run(self, n):
        self.call("PutItem", Item=item(pk="LOBBY", sk=self.uuid(), sender=self.user()))


class Leaderboard(Application):
    """Every page queries the same top scores."""

    def set_up(self):
        for n in range(4):
            self.call("PutItem", Item=item(pk="SCORES", sk=f"{n:03}", body="x" * 16_000))

    def run(self, n):
        self.call(
            "Query",
            KeyConditionExpression="pk = :board",
            ExpressionAttributeValues={":board": {"S": "SCORES"}},
        )


class Feed(Application):
    """Every page queries the newest posts, and one in five adds a post."""

    def set_up(self):
        for n in range(12):
            self.call("PutItem", Item=item(pk="FEED", sk=self.now(n), body="x" * 1900))

    def run(self, n):
        if n % 5 == 0:
            self.call("PutItem", Item=item(pk="FEED", sk=self.now(n), body="x" * 1900))
        self.call(
            "Query",
            KeyConditionExpression="pk = :feed",
            ExpressionAttributeValues={":feed": {"S": "FEED"}},
            ScanIndexForward=False,
            Limit=12,
        )


class Uploads(Application):
    """One partition key, but random sort keys, so splits share it out until the quota is met."""

    def run(self, n):
        self.call("PutItem", Item=item(pk="UPLOADS", sk=self.uuid(), body="x" * 40_000))
