"""One entry of a catalog."""

from msgspec import Struct

from relay.core.model.source import Source
from relay.core.model.tool import Tool


class CatalogEntry(Struct, eq=False):
    """One app's tool, resource, template or prompt. Its first source provides the definition."""

    name: str  # as clients see it
    original_name: str  # as the sources have it
    app: str
    sources: list[Source]  # the connected ones first

    @property
    def tool(self) -> Tool:
        return self.sources[0].tools[self.original_name]
