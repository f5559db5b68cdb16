"""SQL: names in scope, aliases put back, and strings that stay text."""

import random
import sqlite3

import pytest

from datamodules.notations import NOTATIONS
from tests.models.pointer.fitting import NAMES, fit
from zoo.models.pointer.typed.nodes import choices
from zoo.models.pointer.typed.view import View

QUERIES = {
    "where does {} live": "SELECT city FROM people WHERE name = '{}'",
    "what is the email of {}": "SELECT email FROM people WHERE name = '{}'",
    "how many orders did {} place": "SELECT COUNT(*) FROM orders WHERE buyer = '{}'",
    "what did {} pay": "SELECT price FROM orders WHERE buyer = '{}'",
    "prices in the city of {}": "SELECT T2.price FROM people AS T1 JOIN orders AS T2 "
    "ON T1.name = T2.buyer WHERE T1.city = '{}'",
}
PAIRS = [(text.format(n), query.format(n)) for text, query in QUERIES.items() for n in NAMES]


@pytest.fixture(scope="module")
def parser():
    return fit(PAIRS, 120, recombined_share=0.5, dropout=0.2, beam=8, margin=30)


def test_a_name_with_a_quote_is_escaped(parser):
    assert parser.translate(["where does O'Malley live", "prices in the city of Ulm"]) == [
        "SELECT city FROM people WHERE name = 'O''Malley'",
        QUERIES["prices in the city of {}"].format("Ulm"),
    ]


def test_a_column_may_stand_in_a_clause_that_never_had_it(parser):
    language = parser.parser.language
    tree = language.view.tree("SELECT city FROM people WHERE email = 'a'")
    [(node, end)] = [own for own in choices(tree) if own[0].tree.label == "email"]
    assert node.place not in language.schema.places and language.schema.options(node)[0] == [end]


def test_every_candidate_runs(parser):
    database = sqlite3.connect(":memory:")
    database.executescript(
        "CREATE TABLE people (name, city, email); CREATE TABLE orders (buyer, price)"
    )
    chance, words = random.Random(0), [*" ".join(QUERIES).split(), "'", "\\", ";", "--"]
    texts = [" ".join(chance.choices(words, k=chance.randint(2, 7))) for _ in range(30)]
    queries = {own.text for row in parser.parse(texts, 8) for own in row}
    assert len(queries) > 2 * len(texts)
    for query in queries:
        assert "\\" not in query
        database.execute(query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a0.x FROM a AS a0, b AS b0 WHERE a0.y = (SELECT a1.y FROM a AS a1 WHERE b0.z)",
        "SELECT T1.x FROM a AS T1 LEFT JOIN a AS T2 ON T1.x = T2.y UNION SELECT T3.* FROM b AS T3",
        'SELECT p.x FROM people p WHERE p.name = "Al" ORDER BY p.x DESC LIMIT 1',
    ],
)
def test_aliases_are_left_out_and_put_back(query):
    view = View.induce(NOTATIONS["sql"], [query])
    labels = [node.label for node in view.tree(query).nodes() if node.kind == "table"]
    assert labels and all(label.endswith("?") for label in labels)
    assert view.text(view.tree(query)) == query


@pytest.mark.parametrize(
    "query",
    [
        "SELECT d.n FROM (SELECT COUNT(*) AS n FROM s.t GROUP BY x) AS d WHERE d.n > -1",
        "UPDATE people SET city = 'Ulm' WHERE id IN (1, 2)",
        "INSERT INTO people (name, city) VALUES ('Al', 'Ulm')",
        "WITH big AS (SELECT id FROM orders) DELETE FROM orders WHERE id IN (SELECT id FROM big)",
    ],
)
def test_other_statements_can_be_learned(query):
    [output] = fit([(f"do it {n}", query) for n in "abcde"], 30).translate(["do it a"])
    assert NOTATIONS["sql"].same(output, query)
