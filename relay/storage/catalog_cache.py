"""catalog.json: the last lists of a port's sources, so that a client's first list has them."""

from pathlib import Path

from msgspec import Struct, field

from relay.core.model.hub_state import HubConfig
from relay.core.model.source import LOCAL_PROGRAM, PageInfo, Source, SourceKind
from relay.core.policy.baselines import Baseline, ToolBaselines
from relay.core.registry.naming import AssignedNames
from relay.core.registry.sources import SourceRegistry
from relay.protocol import jsonrpc
from relay.protocol.constants import LIST_KINDS
from relay.protocol.jsonrpc import Json
from relay.storage import json_files
from relay.util.paths import get_port_path

# A tab that last connected this long before the most recent source is not restored.
MAX_TAB_AGE_SECONDS = 7 * 86400
MAX_BASELINE_APPS = 64


class CachedSource(Struct, forbid_unknown_fields=True):
    id: str
    kind: SourceKind
    app: str
    title: str
    profile: str | None
    room: str | None
    requested_room: str = field(name="claimed_room")
    url: str
    adapter_name: str = field(name="dialect")
    connected_at: float = field(name="seen")
    lists: dict[str, list[Json]]
    instructions: str | None = None

    def __post_init__(self) -> None:
        if not self.lists.keys() <= LIST_KINDS.keys():
            raise ValueError("`lists` has an unknown key")


class CatalogCache(Struct, forbid_unknown_fields=True):
    version: int = json_files.FORMAT_VERSION
    sources: list[CachedSource] = []
    names: dict[str, AssignedNames] = {}
    baselines: dict[str, dict[str, Baseline]] = field(default_factory=dict, name="accepted")
    loss_cause: str = ""


def get_catalog_path(port: int) -> Path:
    return get_port_path(port, "catalog.json")


def restore_catalog(config: HubConfig, sources: SourceRegistry, baselines: ToolBaselines) -> None:
    cache = json_files.load_file(get_catalog_path(config.port), CatalogCache)
    baselines.by_app, baselines.loss_cause = cache.baselines, cache.loss_cause
    latest_connection = max((cached.connected_at for cached in cache.sources), default=0)
    for cached in cache.sources:
        if cached.kind == "tab" and cached.connected_at < latest_connection - MAX_TAB_AGE_SECONDS:
            continue
        source = _create_source(cached, config)
        sources.add_source(source)
        for kind, entries in cached.lists.items():
            sources.set_list(source, kind, entries)
    sources.assigned_names = cache.names


def encode_catalog(sources: SourceRegistry, baselines: ToolBaselines) -> bytes:
    uncached_apps = {source.app for source in sources.by_id.values() if not source.is_cached}
    app_baselines = [
        (app, tools)
        for app, tools in baselines.by_app.items()
        if app not in uncached_apps and app != LOCAL_PROGRAM
    ]
    cache = CatalogCache(
        sources=[_create_cached_source(s) for s in sources.by_id.values() if s.is_cached],
        names=sources.assigned_names,
        baselines=dict(app_baselines[-MAX_BASELINE_APPS:]),
        loss_cause=baselines.loss_cause,
    )
    return jsonrpc.encode(cache)


def _create_source(cached: CachedSource, config: HubConfig) -> Source:
    source = Source(cached.id, cached.kind, cached.app, cached.title)
    source.state, source.room, source.connected_at = "remembered", cached.room, cached.connected_at
    source.candidate_profile = config.app_profiles.get(cached.profile or "")
    source.instructions = cached.instructions
    source.page = PageInfo(cached.url, cached.adapter_name, requested_room=cached.requested_room)
    return source


def _create_cached_source(source: Source) -> CachedSource:
    lists = {kind: list(items.values()) for kind, items in source.items.items()}
    lists["tools"] = [tool.definition for tool in source.tools.values()]
    return CachedSource(
        id=source.id,
        kind=source.kind,
        app=source.app,
        title=source.title,
        profile=source.candidate_profile.name if source.candidate_profile else None,
        room=source.room,
        requested_room=source.page.requested_room,
        url=source.page.url,
        adapter_name=source.page.adapter_name,
        connected_at=source.connected_at,
        lists=lists,
        instructions=source.instructions,
    )
