import pytest

from relay.reference import render
from tests.support.reference import PUPPETS_DIRECTORY

DECLARED_NAMES = [
    "Puppet",
    "Puppet.bow",
    "Puppet.id",
    "Puppet.onGrab",
    "onGrab",
    "Puppet.count",
    "Puppet.nickname",
    "Puppet.fromJson",
    "Puppet.pose.lean",
    "Puppet.ropes[0].tension",
    "Puppet.copy().bow",
    'Puppet["wave-hand"]',
    "Puppet#bow",
    "Puppet.prototype.bow",
    "Puppet?.pose!.twist",
    "slowly",
    "SOUNDS.CREAK",
    "SOUNDS.THUD.pitch",
    "Limb.Arm",
    "Options.sound.muted",
    "Options.enableFootlights().sound",
    "enableFootlights()",
    "pp.init",
    "puppets.init",
    "pp.init().ropes[i].end.loops",
    "pp.knots.tie().loops",
    "Cord.tension",
    "Rope",
    "stage.width",
    "Stage.fog.density",
    "Fog",
    "Gesture.depth",
    "Gesture.speed",
    "Lean.lean",
    "Twist.twist",
    "Draft.lean",
    "PerLimb.arm.lean",
    "Flags.twist",
    "boxed.content.lean",
    "Box<Pose>.content",
    "Tree.left.left.label",
    "Prop.weight",
    "`init`;",
    "pp",
]
UNDECLARED_NAMES = [
    "createPuppet",
    "usePuppet()",
    "Puppet.enableFootlights",
    "Puppet.Bow",
    "Puppet.pose.tilt",
    "SOUNDS.BEEP",
    "SOUNDS.CREAK.volume",
    "Limb.Tail",
    "pp.madeUp.bow",
    "pp.bow",
    "pp.Thing",
    "pp.Fog",
    "pp.knots.untie",
    "Marionette.bow",
    "Lean.twist",
    "Twist.lean",
    "PerLimb.tail",
    "Flags.tilt",
    "boxed.content.tilt",
    "Tree.left.right",
    "Gesture.again().speed",
    "Puppet.ropes[0].colour",
    "init().volume",
    "Stage.smoke",
    "EnableFootlights",
]
INCONCLUSIVE_NAMES = [
    "Prop.enableFootlights",
    "Prop.geometry",
    "Mesh",
    "anything.goes",
    "Named.whatever",
    "Box.content.lean",
    "myPuppet.bow",
    "Puppet.ropes.push",
    "Puppet.toString",
    "Either.depth",
    "push",
    "WebSocket.send",
    "nod",
]


def get_verdicts(library, names):
    return {name: library.search_api(name, 1).exists for name in names}


@pytest.mark.parametrize(
    ("names", "exists"),
    [(DECLARED_NAMES, True), (UNDECLARED_NAMES, False), (INCONCLUSIVE_NAMES, None)],
)
def test_search_api_returns_expected_verdicts(library, names, exists):
    assert get_verdicts(library, names) == dict.fromkeys(names, exists)


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("init", "init"),
        ("pp.init", "init"),
        ("await pp.init(new pp.Options())", "init"),
        ("new Puppet({ a: 1 })", "Puppet"),
        ("enable footlights", "Options.enableFootlights"),
        ("ENABLE_FOOTLIGHTS", "Options.enableFootlights"),
        ("footl", "Options.enableFootlights"),
        ("how do I turn on the lamps?", "Options.enableFootlights"),
        ("onGrab", "Puppet.onGrab"),
    ],
)
def test_search_api_ranks_intended_symbol_first(library, query, expected_name):
    assert library.search_api(query, 5).matches[0].name == expected_name


def test_match_has_signature_doc_module_and_location(library):
    [match] = library.search_api("Puppet.onGrab", 5).matches
    assert (match.signature, match.doc) == ("onGrab(): void", "Called when a hand closes on it.")
    assert (match.module, match.file) == ("puppets", "types/index.d.ts")
    assert "onGrab" in (PUPPETS_DIRECTORY / match.file).read_text().splitlines()[match.line - 1]
    assert library.search_api("Fog", 1).matches[0].module == "puppets/extras/fog.js"


def test_search_api_overloaded_method_returns_each_overload(library):
    assert len(library.search_api("Puppet.bow", 5).matches) == 2


def test_members_exclude_private_and_protected(library):
    members = set(library.search_api("Puppet", 1).members)
    assert {"bow", "onGrab", "id", "fromJson"} <= members
    assert not {"secret", "wear"} & members


def test_search_api_private_member_warns(library):
    assert "private. Do not call it" in library.search_api("Puppet.secret", 1).verdict


def test_search_api_unexported_type_warns(library):
    assert "cannot be imported" in library.search_api("Thing", 1).verdict


def test_search_api_over_limit_reports_truncation(library):
    result = library.search_api("init", 2)
    assert [match.name for match in result.matches] == ["init", "initSound"]
    assert (result.total_count, result.is_truncated) == (3, True)
    assert "2 of 3 matches" in render.render_api_result(result)


def test_search_api_wrong_owner_names_declaring_owner(library):
    assert library.search_api("Puppet.enableFootlights", 5).verdict == (
        "Puppet.enableFootlights does not exist: Puppet has no enableFootlights. Do not call it. "
        "Options has enableFootlights."
    )


def test_search_api_undeclared_name_suggests_similar_names(library):
    assert library.search_api("createPuppet", 5).similar_names[0] == "Puppet"
    assert library.search_api("Puppet.nickName", 5).similar_names[0] == "Puppet.nickname"


def test_search_api_resolves_base_class_from_second_bundle(library, create_library):
    assert library.list_missing_packages() == ["geometry"]
    assert "geometry is not indexed" in library.search_api("Prop.faces", 1).verdict
    geometry = {
        "package.json": '{"name": "@types/geometry"}',
        "index.d.ts": "export class Mesh { faces: number }",
    }
    combined_library = create_library(puppets=PUPPETS_DIRECTORY, types=geometry)
    assert get_verdicts(combined_library, ["Prop.faces", "Prop.fly"]) == {
        "Prop.faces": True,
        "Prop.fly": False,
    }
    assert combined_library.list_missing_packages() == []


def test_search_api_merges_augmentations_from_different_specifiers(create_library):
    library = create_library(
        a={
            "index.d.ts": 'export * from "./b";',
            "b.d.ts": "export class B { own: 1 }",
            "c.d.ts": 'export {}; declare module "./b" { interface B { direct: 1 } }',
            "d.d.ts": 'export {}; declare module "a" { interface B { byName: 1 } }',
        }
    )
    names = ["a.B.own", "a.B.direct", "a.B.byName", "B.byName"]
    assert get_verdicts(library, names) == dict.fromkeys(names, True)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("declare namespace L { const v: 1 }\ndeclare function L(): void\nexport = L", {"L.v": 1}),
        ('declare module "m" { export function f(): void }', {"m.f": True, "m.g": False}),
        ("declare var gadget: { on: 1 }", {"gadget.on": True, "gadget.off": False}),
        ("export {}; declare global { interface Window { x: 1 } }", {"Window.y": None}),
        ("export default function (): { made: 1 }", {"a.default().made": True}),
        ('export * from "elsewhere"; export const own: 1', {"a.other": None, "other": None}),
        ("export class A extends B {}\nexport class B extends A {}", {"A.x": None}),
        ("export type A = A | B\nexport type B = A & B", {"A.x": None}),
        ('export { A } from "./index"', {"A.x": None}),
        ("export class A { ok(): void; %%% broken(: void }", {"A.x": None, "A.ok": True}),
        ("export const v: [1] | { length(): void }", {"v.length.toFixed": None}),
        (
            "export class A { on(): this }\nexport namespace A { type T = 1; const v: 1 }\n"
            "export class B extends A {}",
            {"A.T": True, "B.v": True, "B.T": False, "A.on().v": False},
        ),
        (
            "declare var String: 1, Array: 1, ReadonlyArray: 1\ninterface String { trim(): 1 }\n"
            "interface Array<T> { fill(): 1 }\ninterface ReadonlyArray<T> { at(): T }\n"
            "declare const year: '2020', kept: readonly { x: 1 }[]",
            {"year.trim": True, "kept.at().x": True, "kept.fill": False},
        ),
        ('declare module "m" {\n  global {\n var g: { x: 1 } } }', {"g.x": True, "g.y": False}),
        ('export enum E { A = "fist" }\nexport const r: Record<E, 1>', {"fist": None, "r.fist": 1}),
        ("export const v: 1[] | { values(): { a: 1 } }", {"v.values().next": None}),
        (
            'import { M } from "m"\ndeclare const Mixed: { new (): { a: 1 } } & typeof M\n'
            "export class A extends Mixed {}\nexport const one: A",
            {"one.a": True, "one.b": None},
        ),
        ("export class A<in out T> { x: T }", {"A.x": True, "A.y": False}),
        ("export type T = { [K in 'a' as `on${K}`]: 1 }", {"T.ona": None, "T.a": None}),
        ("export class Größe { höhe: 1; $: 1 }", {"Größe.höhe": True, "Größe.$": True}),
    ],
)
def test_search_api_declaration_forms_return_expected_verdicts(create_library, source, expected):
    assert get_verdicts(create_library(a={"index.d.ts": source}), expected) == expected


def test_search_api_large_literal_union_is_evaluated(create_library):
    keys = " | ".join(f'"k{index}"' for index in range(3000))
    library = create_library(a={"index.d.ts": f"export const all: Record<{keys}, 1>"})
    assert get_verdicts(library, ["all.k2999", "all.k3000"]) == {
        "all.k2999": True,
        "all.k3000": False,
    }


def test_search_api_without_declarations_is_inconclusive(create_library):
    assert create_library(a={"a.md": "words"}).search_api("init", 1).exists is None
