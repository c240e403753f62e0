"""Seeded, random incidents of every cause, and healthy runs. Each knows its right diagnosis."""

from random import Random
from typing import NamedTuple

KINDS = (
    *("healthy", "healthy", "healthy", "table-capacity", "hot-key", "index-capacity"),
    *("index-capacity", "index-hot-key", "autoscaling-lag", "on-demand-ramp", "maximum", "quota"),
    *("transaction-conflicts", "runaway-function"),
)


class Case(NamedTuple):
    kind: str
    document: dict
    code: str | None  # Of the first finding. None if it is healthy.
    index: str | None
    counts_age_minutes: int
    reasons: bool  # Whether CloudWatch's throttle events by reason were saved.


def random_case(seed):
    return _Maker(seed).case()


class _Maker:
    """Starts from a healthy table with up to three indexes, and then breaks one thing."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.usual = random.choice([20, 80, 250, 600]) * random.uniform(0.7, 1.3)  # Units a second.
        self.each = random.choice([1, 1, 2, 3])  # Units a write.
        self.began = random.randint(40, 150) * 60 + random.randrange(60)
        self.lasts = random.randint(12, 60) * 60
        self.after = random.choice([0, 0, 0, random.randint(8, 40) * 60])  # Of quiet, at the end.
        self.on_demand = random.random() < 0.35
        self.access = random.choice(["write", "write", "read"])
        self.model, self.traffic, self.functions = {"quota.account_units": 200_000}, {}, {}
        names = [f"by_{letter}" for letter in "abc"[: random.randint(1, 3)]]
        self.indexes = {name: {"key": [name[-1]]} for name in names}
        self.table = {"key": random.choice([["id"], ["id", "at"]]), "indexes": self.indexes}
        self.sparse = random.choice([None, *names[1:]])
        self.culprit = None

    def case(self):
        random = self.random
        code = getattr(self, self.kind.replace("-", "_"))()
        items = random.choice([0, 10**5, 10**7])
        if items:
            self.table |= {"items": items, "size": f"{items * self.each * 900}B"}
            if self.sparse:
                self.indexes[self.sparse]["items"] = items // 20
        for name, values, rate in (
            ("usual", self.values(), 0.9),
            ("rare", self.values(sparse=True), 0.1),
        ):
            self.send(name, "put", self.wavering(self.usual * rate / self.each), values)
        self.send("gets", "get", self.wavering(self.usual), self.values(indexes=False))
        document = {
            "duration": f"{(self.began + self.lasts + self.after) // 60}m",
            "model": self.model,
            "tables": {"things": self.table},
            "traffic": self.traffic,
            **({"functions": self.functions} if self.functions else {}),
        }
        age = random.randrange(361)
        return Case(self.kind, document, code, self.culprit, age, random.random() < 0.8)

    def values(self, indexes=True, sparse=False, **given):
        names = [name[-1] for name in self.indexes if indexes and (sparse or name != self.sparse)]
        return dict.fromkeys([*self.table["key"], *names], "unique") | given

    def wavering(self, rate):
        times = range(0, self.began + self.lasts + self.after, 600)
        return {f"{each}s": f"{rate * self.random.uniform(0.85, 1.15):.2f}/s" for each in times}

    def send(self, name, operation, rate, values, **more):
        stream = {"table": "things", "operation": operation, "rate": rate, "values": values}
        size = self.each * 900 if operation != "get" else 900
        more |= {"consistent": True} if operation == "get" else {}
        self.traffic[name] = stream | {"item_size": f"{size}B"} | more

    def surge(self, units, **values):
        """So many more units a second, at once or over a few minutes."""
        random, is_write = self.random, self.access == "write"
        rate = f"{units / (self.each if is_write else 1):.1f}/s"
        if random.random() < 0.3:
            rate = {"ramp": {f"{self.began}s": "0/s", f"{self.began + 180}s": rate}}
        self.send(
            "surge",
            "put" if is_write else "get",
            rate,
            self.values(indexes=is_write, **values),
            retries=random.choice(["none", "boto3", "js-v3", "js-v2"]),
            until=f"{self.began + self.lasts}s",
            **{"from": f"{self.began}s"},
        )

    def provide(self, units, on_demand=None):
        """Ample capacity for so many units a second, in the table and in each index."""
        ample = round(max(units, self.usual) * self.random.uniform(1.4, 2.2))
        for each in (self.table, *self.indexes.values()):
            if self.on_demand if on_demand is None else on_demand:
                each["warm"] = {"read": max(12000, ample), "write": max(4000, ample)}
            else:
                each |= {"read": ample, "write": ample}

    def healthy(self):
        random = self.random
        shape = random.choice(["steady", "burst", "scaling", "growth"])
        if shape == "steady":
            self.provide(self.usual)
        elif shape == "growth":
            self.provide(0, on_demand=True)
            self.surge(random.uniform(500, 2500))
        elif shape == "burst":  # Above its capacity for a while, on burst.
            self.provide(self.usual, on_demand=False)
            self.lasts, self.after = random.randint(30, 90), random.randint(1, 10) * 60
            spare = self.table["write"] - 1.2 * self.usual
            self.table["partitions"] = 8
            for each in self.indexes.values():
                each["partitions"] = 8
            self.surge(spare + self.usual)
        else:
            scaled = {"min": round(1.5 * self.usual), "max": 20000, "target": "50%"}
            for each in (self.table, *self.indexes.values()):
                each |= {"read": dict(scaled), "write": dict(scaled)}
            rate = f"{self.usual / self.each:.1f}/s"
            ramp = {f"{self.began}s": "0/s", f"{self.began + 3600}s": rate}
            self.send("slow", "put", {"ramp": ramp}, self.values())

    def table_capacity(self):
        has = round(self.usual * self.random.uniform(1.4, 3))
        asked = has * self.random.uniform(2, 6)
        self.provide(asked, on_demand=False)
        at_most = {"min": round(1.3 * self.usual), "max": has}
        self.table[self.access] = self.random.choice([has, has, at_most])
        self.surge(asked)
        return "table-capacity"

    def hot_key(self):
        asked = (1000 if self.access == "write" else 3000) * self.random.uniform(1.3, 3)
        self.provide(asked + self.usual)
        self.surge(asked, id="constant", **dict.fromkeys(self.table["key"][1:], "constant"))
        return "hot-key"

    def index_capacity(self):
        random, self.access, self.culprit = self.random, "write", "by_a"
        has = round(self.usual * random.uniform(1.4, 3))
        asked = has * random.uniform(3, 6)
        self.provide(asked, on_demand=False)
        at_most = {"min": round(1.3 * self.usual), "max": has}
        self.indexes["by_a"]["write"] = random.choice([has, has, at_most])
        buffer = random.choice([20_000, 20_000, 5_000, 100_000, 1_000_000, "unlimited"])
        self.model["index.buffer_units"] = buffer
        self.after = random.choice([0, 0, 0, 60, 240])
        self.surge(asked)
        return "index-capacity"

    def index_hot_key(self):
        self.access, self.culprit = "write", "by_a"
        asked = self.random.uniform(1400, 3000)
        self.provide(asked + self.usual)
        self.model["index.buffer_units"] = self.random.choice([20_000, 20_000, 5_000, 100_000])
        self.surge(asked, a="constant")
        return "index-hot-key"

    def autoscaling_lag(self):
        least = round(self.usual * 1.6)
        asked = least * self.random.uniform(5, 10)
        self.provide(asked + self.usual, on_demand=False)
        self.table[self.access] = {"min": least, "max": 30000}
        self.lasts = self.random.randint(6, 40) * 60
        self.surge(asked)
        return "autoscaling-lag"

    def on_demand_ramp(self):
        asked = (4000 if self.access == "write" else 12000) * self.random.uniform(1.5, 3)
        self.provide(asked, on_demand=True)
        del self.table["warm"]
        self.lasts = self.random.randint(4, 40) * 60
        self.surge(asked)
        return "on-demand-ramp"

    def maximum(self):
        most = round(self.usual * self.random.uniform(1.4, 3))
        self.provide(most * 5, on_demand=True)
        self.table[self.access] = {"max_on_demand": most}
        self.surge(most * self.random.uniform(2, 4))
        return "table-capacity"

    def quota(self):
        self.provide(0, on_demand=True)
        self.access = "read"
        self.table["warm"] = {"read": 40000, "write": 40000}
        self.surge(self.random.uniform(45000, 70000))
        return "table-capacity"

    def transaction_conflicts(self):
        rate = self.random.uniform(200, 600)
        self.provide(2 * rate * self.each + self.usual)
        values = self.values(**dict.fromkeys(self.table["key"][1:], "constant"))
        values["id"] = {"uniform": self.random.randint(10, 40)}
        span = {"from": f"{self.began}s", "until": f"{self.began + self.lasts}s"}
        self.send("orders", "transact-write", f"{rate:.0f}/s", values, items_per_request=2, **span)
        return "transaction-conflicts"

    def runaway_function(self):
        self.provide(self.usual)
        self.after, self.lasts = 0, self.random.randint(10, 30) * 60
        if self.random.random() < 0.5:  # A stream's trigger, whose writes each trigger several.
            growth, quota = self.random.uniform(1.5, 3), 40_000 / self.each
            rates = {f"{self.began + 60 * n}s": min(quota, 5 * growth**n) for n in range(40)}
            ramp = {time: f"{rate:.1f}/s" for time, rate in rates.items()}
            self.lasts = self.random.randint(25, 35) * 60
            self.send("trigger", "put", {"ramp": ramp}, self.values())
            return "runaway-function"
        self.model["lambda.recursion_limit"] = "off"
        self.functions["importer"] = {
            "table": "things",
            "item_size": f"{self.each * 900}B",
            "values": self.values(),
            "items": self.random.choice([50_000, 200_000]) * 10,
            "items_per_invocation": 10_000,
            "invoke_next": "before-writes",
            "timeout": f"{self.random.choice([3, 6])}s",
            "retries": self.random.choice(["js-v2", "boto3"]),
            "concurrency": self.random.choice([200, 1000]),
            "from": f"{self.began}s",
        }
        return "runaway-function"
