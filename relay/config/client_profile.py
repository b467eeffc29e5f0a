"""The type of a client profile: the limits and requirements of one MCP client."""

from typing import Annotated

from msgspec import Meta, field

from relay.config.settings import ConfigSection, Count, Seconds


class ClientProfile(ConfigSection, frozen=True):
    """The defaults describe an unknown client. Profiles are hashable.

    The lower bounds reserve space for the relay's tool names and notes.
    """

    name: str = "default"
    title: str | None = None
    # Patterns for `clientInfo.name`.
    matches: tuple[str, ...] = ()
    # The delay before a running call returns `still-running`. None uses `calls.detach_after`.
    detach_after: Seconds | None = None
    # The maximum length of a tool name, excluding the prefix that the client adds.
    name_length: Annotated[int, Meta(ge=16, le=128)] = 64
    max_tools: Annotated[int, Meta(ge=4)] | None = None
    # The maximum length of the handshake's instructions that the client passes to the model.
    instructions_length: Annotated[int, Meta(ge=1_000)] | None = None
    # Whether input schemas need a flat root, no `$ref`, and `items` on every array.
    needs_simplified_schemas: bool = field(name="plain_schemas", default=False)
    # Whether the model's API rejects property names outside `[A-Za-z0-9_.-]{1,64}`.
    safe_property_names: bool = False
    # Clients that use the TypeScript SDK disconnect on a longer line.
    message_bytes: Annotated[int, Meta(ge=16_000)] = 10 << 20
    # The maximum total text size of one result, as UTF-8.
    text_bytes: Annotated[int, Meta(ge=1_000)] | None = None
    # The maximum size of one image as base64, and the maximum length of its longer side.
    max_image_bytes: Annotated[int, Meta(ge=4_000)] | None = field(
        name="picture_bytes", default=None
    )
    max_image_pixels: Count | None = field(name="picture_pixels", default=None)
    # An image of another type is converted to PNG or JPEG.
    image_types: tuple[str, ...] = ("image/png", "image/jpeg", "image/gif", "image/webp")
    # Whether an image block with undecodable data fails the model's request.
    strict_images: bool = False
    # Whether the model sees only `structuredContent` when a result has it.
    structured_hides_content: bool = False

    @property
    def has_content_limits(self) -> bool:
        """Whether `structuredContent` may have to be removed from a valid result."""
        limits = self.text_bytes, self.max_image_bytes, self.max_image_pixels
        return self.structured_hides_content or any(limits)
