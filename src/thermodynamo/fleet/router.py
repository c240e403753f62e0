"""One router: it answers each request in a task, and keeps in touch with the rest of the fleet."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from thermodynamo.capacity.settings import Settings
from thermodynamo.engine.engine import Engine
from thermodynamo.errors import StoreError
from thermodynamo.fleet import duties, startup
from thermodynamo.fleet.addressing import Kind, kind_of, slot_for
from thermodynamo.fleet.calls import Calls
from thermodynamo.fleet.failures import Failures
from thermodynamo.fleet.items.engine import ItemEngine
from thermodynamo.fleet.items.store import ItemStore
from thermodynamo.fleet.items.visits import VISIT, CatalogChangedError, Visit
from thermodynamo.fleet.membership import Membership
from thermodynamo.fleet.owner import tidying
from thermodynamo.fleet.owner.engine import OwnerEngine
from thermodynamo.fleet.owner.owner import Owner
from thermodynamo.fleet.owner.store import OwnerStore
from thermodynamo.fleet.shared import slots, tasks
from thermodynamo.fleet.shared.clock import FleetClock
from thermodynamo.fleet.shared.faults import FleetFaults
from thermodynamo.store.postgres.address import Address
from thermodynamo.store.postgres.commits import ANY_VERSION
from thermodynamo.wire.messages import CONTROL_PREFIX, Reply, Request, SendReply
from thermodynamo.wire.service import Service

_BEAT_S = 0.25
_REPORTS_PER_S = 40  # From the whole fleet, at most, since every router reads them all.
_STOPPING_S = 3
_OWNER_PATIENCE_S = 120  # Its statements may count or delete many rows.
_ADVANCE = CONTROL_PREFIX + b"clock/advance"


class Router:
    def __init__(self, address: Address, settings: Settings, speed: int) -> None:
        self._address, self._settings = address, settings
        self._failures = Failures()
        self._pool = tasks.LinkPool(address, 2)
        self._clock = FleetClock(speed, self._pool)
        self._membership = Membership(tasks.new_link(address))
        self._item_store = ItemStore(address)
        self._owner_store = OwnerStore(tasks.new_link(address, _OWNER_PATIENCE_S))
        self._listening = tasks.new_link(address)

    def start(
        self,
        prepare: startup.Prepare | None,
        connect: Callable[[Engine], None],
        separate_regions: bool,
        options: object,
    ) -> None:
        """Joins the fleet, whose routers must all have these `options`, and loads the catalog.

        `connect` gives each of the router's engines its S3 and Kinesis.
        """
        settings, clock, membership = self._settings, self._clock, self._membership
        router = startup.join(self._address, membership, settings, clock.speed, options, prepare)
        faults = FleetFaults(self._pool)
        self._items = items = ItemEngine(self._item_store, settings, clock, faults, router)
        self._service = Service(items, clock, lambda commit: None)
        items.refresh(1)
        db = OwnerEngine(self._owner_store, settings, faults, items.reporter, router)
        connect(items)
        connect(db)
        if not membership.id:
            membership.join(router)
        self._owner = Owner(db, clock, membership, self._failures)
        if separate_regions:
            db.separate_regions()
        self._calls = Calls(
            self._pool, self._listening, membership, self._failures, self._answer_as_owner
        )

    async def run(self, owned: Mapping[str, duties.Duty]) -> None:
        """Keeps in touch until it is cancelled. It runs each duty while it owns that table."""
        for step, pause in (
            (self._beat, lambda: _BEAT_S),
            (self._exchange, lambda: max(_BEAT_S, self._membership.routers / _REPORTS_PER_S)),
            (self._owner.work, lambda: _BEAT_S),
            (tidying.Tidier(self._owner).tidy, lambda: tidying.EVERY_S),
            (self._calls.listen, lambda: 0 if self._listening.is_open else _BEAT_S),
        ):
            tasks.spawn(partial(self._repeat, step, pause))
        for name, duty in owned.items():
            tasks.spawn(partial(duties.keep_running, self._owner, name, duty))
        try:
            await asyncio.Event().wait()
        finally:
            self._owner.is_stopping = True
            with suppress(TimeoutError):
                await asyncio.wait_for(tasks.in_task(self._leave), _STOPPING_S)

    def _repeat(self, step: Callable[[], None], pause: Callable[[], float]) -> None:
        while not self._owner.is_stopping:
            with self._owner.going_on():
                step()
            tasks.sleep(pause())

    def _beat(self) -> None:
        was_in_touch = self._membership.is_in_touch
        self._membership.renew()
        if not was_in_touch:
            self._failures.clear()

    def _exchange(self) -> None:
        """Reports what this router has spent, and renews its leases."""
        self._items.send_report()
        self._items.renew_leases()
        self._items.refresh(self._item_store.changes.version)

    def _leave(self) -> None:
        """Has the last requests charged for and saved, and frees this router's tables."""
        with suppress(StoreError):
            self._items.send_report()
            self._owner.work()
            with self._pool.link() as link:
                self._membership.leave(link)

    def close(self) -> None:
        stores = self._item_store, self._owner_store
        for each in (*stores, self._pool, self._listening, self._membership):
            each.close()

    def commit(self) -> None:
        """Each request commits for itself."""

    def handle(self, request: Request, send: SendReply) -> None:
        tasks.spawn(partial(self._handle, request, send))

    def _handle(self, request: Request, send: SendReply) -> None:
        try:
            reply = self._answer(request)
        except Exception as error:
            reply = self._failures.report(error)
        send(request, reply)

    def _answer(self, request: Request) -> Reply:
        kind = kind_of(request)
        if kind is Kind.OWNED:
            self._items.send_report()  # So that the answer shows this router's requests so far.
            return self._calls.ask(slot_for(request), request)
        if kind is Kind.FLEET and request.path.rstrip(b"/").startswith(_ADVANCE):
            return self._advance(request)
        return self._answer_here(request, kind)

    def _answer_as_owner(self, slot: int | None, request: Request) -> Reply:
        self._items.send_report()
        reply = self._owner.answer(slot, request)
        with suppress(StoreError):
            self._items.send_report()  # It has the call's own metrics and place in the log.
        return reply

    def _advance(self, request: Request) -> Reply:
        """Moves the clock, and waits for every table's owner to do the work that fell due."""
        self._items.send_report()
        reply = self._answer_here(request, Kind.FLEET)
        with self._pool.link() as link:
            owners = slots.one_of_each_owner(link, self._membership.id)
        catch_up = Request(b"POST", _ADVANCE, {}, b'{"seconds": 0}')
        for slot in owners if reply.status == 200 else ():
            if (caught_up := self._calls.ask(slot, catch_up)).status != 200:
                return caught_up
        return reply

    def _answer_here(self, request: Request, kind: Kind) -> Reply:
        """Begins again if a statement shows that one of its tables has changed."""
        db, store = self._items, self._item_store
        horizon = db.settle() if kind is Kind.STREAMS else None
        if kind is not Kind.ITEMS or db.faults.active:  # These may do what can't be done twice.
            db.refresh(store.latest_version())
        if kind is Kind.FLEET and b"/faults" in request.path:
            db.faults.load()
        while True:
            VISIT.set(visit := Visit(db.version if kind is Kind.ITEMS else ANY_VERSION))
            visit.horizon = horizon
            try:
                reply = self._service.answer(request)
                if kind is Kind.ITEMS and not (visit.record and visit.record.fault_ids):
                    store.confirm()
            except CatalogChangedError as change:
                db.refresh(change.version)
            else:
                if visit.record:
                    db.reporter.add_request(visit.record)
                return reply
