"""A form's value as a tree. Child entries are created on first access; other values stay as is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET

from widgets.form.variants import GROUP_KINDS, SchemaField, ValueVariant, get_keyword

ValuePath = tuple[str | int, ...]

# A list or object starts folded if it is longer or deeper than these limits.
MAX_UNFOLDED_ITEMS = 50
MAX_UNFOLDED_DEPTH = 8
# Required fields can be mutually recursive.
MAX_INITIALIZED_ENTRIES = 200


def format_path(path: ValuePath) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return "".join(steps).removeprefix(".") if path else "The arguments"


class FormEntry:
    """A field or list item. `variant` is None while it is omitted."""

    def __init__(
        self, field: SchemaField, key: str | int = "", parent: "FormEntry | None" = None
    ) -> None:
        self.field = field
        self.key = key
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.variant: ValueVariant | None = None
        self.is_folded = False
        self.is_touched = False
        self._value: Any = UNSET
        self._children: list[FormEntry] | None = None

    @property
    def path(self) -> ValuePath:
        return (*self.parent.path, self.key) if self.parent else ()

    def is_within(self, other: "FormEntry") -> bool:
        return self is other or (self.parent is not None and self.parent.is_within(other))

    def get_sort_key(self) -> tuple[int, ...]:
        """Return a key that sorts entries in row order."""
        return (
            (*self.parent.get_sort_key(), self.parent.children.index(self)) if self.parent else ()
        )

    @property
    def kind(self) -> str | None:
        return self.variant.kind if self.variant else None

    @property
    def is_group(self) -> bool:
        return self.kind in GROUP_KINDS

    @property
    def description(self) -> str:
        field_description = get_keyword(self.field.schema, "description", str)
        text = field_description or (
            get_keyword(self.variant.schema, "description", str) if self.variant else ""
        )
        return " ".join(text[:4000].split())

    @property
    def is_omitted_group(self) -> bool:
        """Whether this is an omitted object or list."""
        return self.variant is None and self.field.variants[0].kind in GROUP_KINDS

    @property
    def is_required(self) -> bool:
        return bool(
            self.parent and self.parent.variant and self.key in self.parent.variant.required
        )

    @property
    def is_declared(self) -> bool:
        """Whether the schema names this entry, which then has a row even when omitted."""
        variant = self.parent and self.parent.variant
        return bool(variant and (self.key in variant.properties or self.key in variant.required))

    @property
    def value(self) -> Any:
        """The value, or `UNSET` if omitted. An empty list item is null."""
        if self._children is None:
            return self._value
        if self.kind == "list":
            return [None if (x := item.value) is UNSET else x for item in self._children]
        present_values = {child.key: child.value for child in self._children if child.variant}
        return {
            key: present_values[key] for key in self._value if key in present_values
        } | present_values

    @property
    def child_count(self) -> int:
        if self._children is None:
            return len(self._value)
        return sum(self.kind == "list" or child.variant is not None for child in self._children)

    def set_value(self, value: Any, variant: ValueVariant | None = None) -> None:
        self._value, self._children = value, None
        self.variant = None if value is UNSET else variant or self.field.match_variant(value)
        self.is_folded = bool(self.parent and self.is_group and value) and (
            len(value) > MAX_UNFOLDED_ITEMS or self.depth > MAX_UNFOLDED_DEPTH
        )

    @property
    def children(self) -> "list[FormEntry]":
        if not (self.variant and self.is_group):
            return []
        if self._children is None:
            values = dict(enumerate(self._value)) if self.kind == "list" else self._value
            keys = self.variant.properties | self.variant.required if self.kind == "object" else {}
            self._children = [
                self._create_child(key, values.get(key, UNSET)) for key in keys | values
            ]
        return self._children

    def _create_child(self, key: str | int, value: Any = UNSET) -> "FormEntry":
        assert self.variant
        child = FormEntry(self.field.get_child_field(self.variant, key), key, self)
        child.set_value(value)
        return child

    def add_child(self, key: str | int) -> "FormEntry":
        self.children.append(child := self._create_child(key))
        return child

    def initialize_value(self, variant: ValueVariant) -> None:
        """Set the minimal value of `variant`, including its required children."""
        queue: list[tuple[FormEntry, ValueVariant]] = [(self, variant)]
        for entry, variant in queue:
            empty_values = {"text": "", "number": 0, "null": None, "object": {}, "list": []}
            entry.set_value(
                variant.choices[0][0] if variant.choices else empty_values[variant.kind], variant
            )
            if variant.kind == "list":
                for index in range(
                    min(get_keyword(variant.schema, "minItems", int), MAX_UNFOLDED_ITEMS)
                ):
                    entry.add_child(index)
            for child in entry.children:
                if child.is_required or variant.kind == "list":
                    child_variant = child.apply_default()
                    if (
                        child_variant
                        and len(queue) < MAX_INITIALIZED_ENTRIES
                        and child.depth < MAX_UNFOLDED_DEPTH
                    ):
                        queue.append((child, child_variant))

    def apply_default(self) -> ValueVariant | None:
        """Apply the schema's default, or else return the variant to initialize if it is
        unambiguous.
        """
        first_variant, *other_variants = self.field.variants
        if "default" in self.field.schema:
            self.set_value(self.field.schema["default"])
            return None
        is_unambiguous = len(first_variant.choices) == 1 or first_variant.kind in GROUP_KINDS
        return (
            first_variant
            if is_unambiguous and all(x.kind == first_variant.kind for x in other_variants)
            else None
        )

    def reindex_items(self) -> None:
        """Update keys after items moved. In a tuple, an item's schema depends on its index."""
        assert self.variant
        for index, item in enumerate(self.children):
            item.key = index
            if (field := self.field.get_child_field(self.variant, index)) is not item.field:
                item.field = field
                item.set_value(item.value)

    def walk_loaded_entries(self) -> "Iterator[FormEntry]":
        """Yield this entry and the descendants that have been created."""
        yield self
        for child in self._children or ():
            yield from child.walk_loaded_entries()

    def find_entry(self, path: ValuePath) -> "FormEntry":
        """Return the entry at `path`, or its nearest existing ancestor."""
        entry = self
        for key in path:
            candidates = entry.children
            if entry.kind == "list" and isinstance(key, int):
                candidates = candidates[key : key + 1]
            if (child := next((x for x in candidates if x.key == key), None)) is None:
                break
            entry = child
        return entry

    def list_rows(self) -> "Iterator[FormRow]":
        if self.parent or len(self.field.variants) > 1:
            yield FormRow(self)
        if self.variant and self.is_group and not self.is_folded:
            for child in self.children:
                yield from child.list_rows()
            if self.variant.can_add_child(self.child_count):
                yield FormRow(self, is_add_row=True)


class FormRow(NamedTuple):
    entry: FormEntry
    is_add_row: bool = False  # the row below a group that adds an item or a field to it
