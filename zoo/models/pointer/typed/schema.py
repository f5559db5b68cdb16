"""All that may be written at each place of a tree, as training and a list of tools show it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from datamodules.notations.tree import CALL, KEY, Tree
from zoo.models.pointer.readers.inputs import Input
from zoo.models.pointer.typed import tools as declared
from zoo.models.pointer.typed.fields import Field, Name, Use, declared_field, induce_fields
from zoo.models.pointer.typed.nodes import (
    ANY,
    END,
    OWN,
    TAKEN,
    VALUES,
    Node,
    Place,
    category,
    choices,
    head,
)
from zoo.models.pointer.typed.queries import COLUMN, TABLE, reference

_ALWAYS = 10
"""A key that has a value in this many pairs, and is absent in none, is required."""


@dataclass
class Schema:
    places: dict[Place, list[Tree]] = field(default_factory=dict)
    """The nodes that may stand there, without children. ANY means a value, and END nothing."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """For each owner, in the targets' order."""
    fields: dict[Name, Field] = field(default_factory=dict)
    needs: dict[str, list[frozenset[str]]] = field(default_factory=dict)
    """For each column, the sets of tables of which one must be in scope."""
    longest: int = 0
    """The most choices that a training target takes."""

    @classmethod
    def induce(
        cls, pairs: Sequence[tuple[Input, Tree]], tools: declared.Tools, is_json: bool
    ) -> "Schema":
        trees = [tree for _, tree in pairs]
        shapes = _shapes(trees, tools)
        schema = cls(keys=_keys([*trees, *shapes]))
        seen: dict[Place, Counter[Tree]] = defaultdict(Counter)
        uses = []
        for said, tree in [*pairs, *((None, shape) for shape in shapes)]:
            made = list(choices(tree, schema.keys_of))
            schema.longest = max(schema.longest, len(made))
            for node, choice in made:
                seen[node.place][ANY if choice.kind in VALUES else head(choice)] += 1
                if said and choice.kind in VALUES:
                    uses.append(Use((node.function, node.subject), choice, said))
                if choice.kind == COLUMN:
                    schema._note_column(choice.label, node.scope)
        schema.places = _generalized(seen, guesses_required=not tools)
        schema.fields = induce_fields(uses)
        for function, arguments in tools.items():
            for key, own in declared.members(arguments):
                listed, name = declared.listed_values(own, is_json), (function, key)
                elsewhere = (field for (_, k), field in schema.fields.items() if k == key)
                like = schema.fields.get(name) or next(elsewhere, None)
                schema.fields[name] = declared_field(own, like, listed)
        return schema

    def then(self, new: "Schema") -> "Schema":
        """What either allows."""
        fields = {name: own.then(new.fields.get(name, own)) for name, own in self.fields.items()}
        both = Schema(
            _united(self.places, new.places),
            _united(self.keys, new.keys),
            new.fields | fields,
            _united(self.needs, new.needs),
            max(self.longest, new.longest),
        )
        for owner in self.keys.keys() & new.keys.keys():
            for key in set(self.keys[owner]) ^ set(new.keys[owner]):
                both.places[owner, f"={key}"] = [
                    *dict.fromkeys([*both.places[owner, f"={key}"], END])
                ]
        return both

    @cached_property
    def is_flat(self) -> bool:
        """Whether every tree is one node with values under its keys, so that none has a history."""
        return all(
            set(forms) <= ({ANY, END} if where.startswith("=") else {END})
            for (owner, where), forms in self.places.items()
            if owner != Node().owner
        )

    def keys_of(self, owner: str) -> list[str]:
        return self.keys.get(owner, [])

    def options(self, node: Node) -> tuple[list[Tree], Field | None]:
        """The nodes that may come next, and the field if a value may."""
        # A name has no children, also in a clause or function where training never had it.
        allowed = self.places.get(node.place, [END] if node.tree.kind in (COLUMN, TABLE) else [])
        own = self.fields.get((node.function, node.subject)) if ANY in allowed else None
        return [form for form in allowed if form != ANY and self._fits(form, node.scope)], own

    def _fits(self, form: Tree, scope: frozenset[str]) -> bool:
        if form.kind == TABLE:
            return TAKEN + reference(form.label) not in scope
        if form.kind != COLUMN:
            return True
        met = [need for need in self.needs[form.label] if need <= scope]
        # A column with no table's name before it must belong to only one.
        owners = [name.removeprefix(OWN) for need in met if len(need) == 1 for name in need]
        is_twice = any(f"{TAKEN}{table}'" in scope for table in owners)
        return bool(met) and ("." in form.label or not (len(owners) > 1 or is_twice))

    def _note_column(self, label: str, scope: frozenset[str]) -> None:
        table, _, column = label.rpartition(".")
        if table:
            self._note_need(label, scope & {table})
            self._note_need(column, frozenset([OWN + table.rstrip("'")]))
        else:
            self._note_need(label, frozenset(name for name in scope if name.startswith(OWN)))

    def _note_need(self, column: str, tables: frozenset[str]) -> None:
        needs = self.needs.setdefault(column, [])
        if not any(need <= tables for need in needs):
            needs[:] = [*(need for need in needs if not tables < need), tables]


def _united(old: dict, new: dict) -> dict:
    return {key: [*dict.fromkeys([*old.get(key, ()), *new.get(key, ())])] for key in old | new}


def _keys(trees: Iterable[Tree]) -> dict[str, list[str]]:
    """A key stands before those that it mostly stood before."""
    orders: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for tree in trees:
        for node, _ in choices(tree):
            if node.keys and not any(child.kind == KEY for child in node.tree.children):
                orders[node.owner][node.keys] += 1
    ordered: dict[str, list[str]] = {}
    for owner, counts in orders.items():
        places = defaultdict(list)
        for keys in counts:
            for at, key in enumerate(keys):
                places[key].append((at + 1) / (len(keys) + 1))
        pairs = {(a, b) for keys in counts for at, a in enumerate(keys) for b in keys[at + 1 :]}
        waiting = sorted(places, key=lambda key: fmean(places[key]))
        ordered[owner] = []
        while waiting:
            first = min(waiting, key=lambda key: sum((a, key) in pairs for a in waiting))
            ordered[owner].append(first)
            waiting.remove(first)
    return ordered


def _generalized(
    seen: dict[Place, Counter[Tree]], guesses_required: bool
) -> dict[Place, list[Tree]]:
    """A list's items may stand wherever one did, and so may any column, and any table."""
    items: dict[str, dict[Tree, None]] = defaultdict(dict)
    for (owner, _), forms in seen.items():
        items[owner] |= dict.fromkeys(forms)
    names = [*dict.fromkeys(f for own in items.values() for f in own if f.kind in (COLUMN, TABLE))]
    places = {}
    for (owner, where), counts in seen.items():
        allowed = list(counts)
        if where.startswith(("first", "after")):
            categories = set(map(category, counts))
            allowed = [form for form in items[owner] if category(form) in categories]
        if where.startswith("=") and guesses_required and 0 < counts[ANY] < _ALWAYS:
            allowed.append(END)
        kinds = {form.kind for form in allowed}
        places[owner, where] = [*dict.fromkeys(allowed + [n for n in names if n.kind in kinds])]
    return places


def _shapes(trees: Sequence[Tree], tools: declared.Tools) -> list[Tree]:
    """Each tool's calls, standing where the first call of a training target does."""
    model = next((tree for tree in trees if any(n.kind == CALL for n in tree.nodes())), None)

    def holding(node: Tree, call: Tree) -> Tree:
        if node.kind == CALL:
            return call
        return node._replace(children=tuple(holding(child, call) for child in node.children))

    calls = (call for name, own in tools.items() for call in declared.shapes(name, own))
    return [holding(model, call) for call in calls] if model else []
