"""The order of effects."""

from relay.config.settings import Effect

EFFECT_RANKS: dict[Effect, int] = {"read": 0, "view": 1, "write": 2, "destructive": 3}
READ_ONLY_EFFECTS = ("read", "view")


def is_stronger(effect: Effect, other: Effect) -> bool:
    return EFFECT_RANKS[effect] > EFFECT_RANKS[other]
