"""Accessors for the nodes of a tree-sitter syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node


def get_children(node: Node | None) -> list[Node]:
    """Return the named children of `node`, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def has_child(node: Node, node_type: str) -> bool:
    return any(child.type == node_type for child in node.children)


def get_text(node: Node | None) -> str:
    """Return the source text of `node`. A string literal is returned without its quotes."""
    if node is None or node.text is None:
        return ""
    text = node.text.decode(errors="replace")
    return text[1:-1] if node.type == "string" else text


def iter_descendants(node: Node) -> Iterator[Node]:
    """Yield `node` and all of its named descendants."""
    stack = [node]
    while stack:
        yield (descendant := stack.pop())
        stack.extend(descendant.named_children)
