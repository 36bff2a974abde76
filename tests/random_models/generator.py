"""Makes a model and its table from a seed, by expanding the rules of `rules.py`."""

import random
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tests.random_models import rules
from tests.random_models.meaning import Law, Values, evaluate
from tests.random_models.rules import Rule

DECLARATIONS = {
    "model": """factor g; factor h; column real rain by g; column real x; column real w;
  column matrix X from "q1", "q2"; column int n; column int flag;""",
    "stan": """int N; int G; int H; array[N] int g; array[N] int h; vector[G] rain; vector[N] x;
  vector[N] w; vector[N] q1; vector[N] q2; array[N] int n; array[N] int flag;""",
}
STAN_MATRIX = "matrix[N, 2] X; X[:, 1] = q1; X[:, 2] = q2;"
DISCRETE_VALUES = {"z": range(2), "on": range(2), "k": range(4)}


@dataclass
class Piece:
    text: str
    entry: str
    meaning: str


@dataclass
class Model:
    seed: int
    dialect: str
    text: str = ""
    marks: set[str] = field(default_factory=set)
    priors: dict[str, str] = field(default_factory=dict)  # The meaning of each parameter's law.
    outcomes: dict[str, str] = field(default_factory=dict)  # The same for each outcome.
    supports: dict[str, str] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # The columns, and rain for each level.

    @property
    def row_count(self) -> int:
        return len(self.data["x"])

    @property
    def discrete(self) -> list[str]:
        return [name for name in self.priors if name in DISCRETE_VALUES]

    def reads_itself(self, outcome: str) -> bool:
        return bool(re.search(rf"(?<!lag\()\b{outcome}\b", self.outcomes[outcome]))

    def shape(self, name: str, data: Values | None = None) -> tuple[int, ...]:
        """The shape of one draw of a parameter. A scalar has one element."""
        data = data or self.data
        sizes = {"": 1, "2": 2, "g": len(data["rain"]), "h": 2, "size(x)": len(data["x"])}
        return tuple(sizes[x] for x in rules.PARAMETERS[name][0].strip("[]").split(", "))

    def prior(self, name: str, values: Values) -> Law:
        """The law of a parameter's elements, when they are flattened."""
        return evaluate(self.priors[name], values)

    def row_terms(self, values: Values) -> Any:
        """The log likelihood for each draw and row."""
        result = 0.0
        for name, meaning in self.outcomes.items():
            terms = evaluate(meaning, values).log_density(values[name])
            result = result + np.where(np.isnan(values[name]), 0, terms)
        return result

    def log_density(self, draws: Values) -> Any:
        values = self.data | draws
        result = self.row_terms(values).sum(axis=-1)
        for name in self.priors:
            flat = draws[name].reshape(len(draws[name]), -1)
            result = result + self.prior(name, values).log_density(flat).sum(axis=-1)
        return result


def make_rows(model: Model, count: int, rain: Any, source: np.random.Generator) -> dict[str, Any]:
    """Rows with some of the levels that `rain` has."""
    outcomes = {
        "real": lambda: source.normal(0, 1, count).round(2),
        "positive": lambda: (0.1 + source.gamma(2, 0.5, count)).round(2),
        "count": lambda: source.integers(0, 5, count).astype(float),
        "rank": lambda: source.integers(1, 4, count).astype(float),
        "binary": lambda: source.integers(0, 2, count).astype(float),
    }
    return {
        "rain": rain,
        "g": source.integers(0, len(rain), count),
        "h": source.integers(0, 2, count),
        "n": source.integers(1, 5, count),
        "flag": source.integers(0, 2, count),
        **{name: source.normal(0, 0.8, count).round(2) for name in ("x", "w", "q1", "q2")},
        **{name: outcomes[support]() for name, support in model.supports.items()},
    }


class Generator:
    def __init__(self, seed: int, is_discrete: bool, avoided: str, stan_share: float):
        self.random = random.Random(seed)
        is_stan = not is_discrete and self.random.random() < stan_share
        self.model = Model(seed, "stan" if is_stan else "model")
        self.setups: dict[str, list[str]] = {"data": [], "parameters": []}
        self.name_count = 0
        self.avoided = {"stan", "model"} - {self.model.dialect}
        self.avoided.update(avoided.split())
        self.is_discrete = is_discrete
        self.may_chain = False
        self.couples = self.random.random() < 0.3

    def allowed(self, choices: list[Rule]) -> list[Rule]:
        return [rule for rule in choices if not self.avoided & set(rule.marks.split())]

    def choose(self, kind: str, depth: int) -> Piece:
        choices, further = rules.RULES[kind]
        if further and self.random.random() < 0.85 - 0.25 * depth:
            choices = further
            if kind in "DV" and self.couples and self.random.random() < 0.3:
                choices = self.allowed(rules.coupling(kind)) or further
        elif kind == "V" and self.is_discrete and self.random.random() < 0.6:
            choices = self.allowed(rules.DISCRETE) or choices
        elif kind == "V" and self.may_chain and self.random.random() < 0.3:
            choices = [rules.CHAINED]
        return self.expand(self.random.choice(self.allowed(choices)), depth + 1, kind == "D")

    def expand(self, rule: Rule, depth: int, is_data: bool = False) -> Piece:
        self.model.marks |= set(rule.marks.split())
        holes = re.findall(r"\$([A-Za-z]\d)", f"{rule.text} {rule.setup}")
        pieces = {x: self.choose(x[0], depth) for x in dict.fromkeys(map(str.upper, holes))}
        self.name_count += 1

        def filled(pattern: str, part: str) -> str:
            def replacement(hole: re.Match[str]) -> str:
                return getattr(pieces[hole[1].upper()], "entry" if hole[1].islower() else part)

            return re.sub(r"\$([A-Za-z]\d)", replacement, pattern).replace(
                "@", f"t{self.name_count}"
            )

        if rule.prepared:
            self.setups["data"].append(filled(rule.prepared, "text"))
        if rule.setup:
            is_data = is_data and not self.setups["parameters"] and self.random.random() < 0.7
            self.setups["data" if is_data else "parameters"].append(filled(rule.setup, "text"))
        # The argument of a summary stays whole in a row's entry.
        entry = rule.entry or re.sub(
            r"(?<!mean\()(?<!sum\()\$[A-Z]\d", lambda hole: hole[0].lower(), rule.text
        )
        return Piece(
            filled(rule.text, "text"),
            filled(entry, "text"),
            filled(rule.meaning or rule.text, "meaning"),
        )

    def statement(self, y: str, support: str) -> Piece:
        """A statement of the likelihood, whose meaning is the law of y."""
        laws = rules.CONJUGATE_LAWS if "curved" in self.avoided else rules.LAWS
        a, b = self.random.choices(laws[support], k=2)
        forms = rules.statements(y, support, a, b)
        return self.expand(self.random.choice(self.allowed(forms)), 0)

    def measurement(self, y: str, support: str) -> Piece:
        """A statement that reads the one parameter that each row has."""
        law = self.random.choice(rules.MEASUREMENTS[support])
        whole, entry = ("to_vector(z)", "z[i]") if self.is_discrete else ("e", "e[i]")
        texts = [
            f"{y} ~ {law.replace('$L', whole)};",
            f"{rules.EACH_ROW} {y}[i] ~ {law.replace('$L', entry).replace('$D', '$d')};",
        ]
        return self.expand(Rule(self.random.choice(texts), law.replace("$L", entry[0])), 0)

    def prior(self, name: str, sizes: str, law: str) -> str:
        is_stan = self.model.dialect == "stan"
        count = {"u": "$G", "e": "$N"}.get(name)
        if count and self.random.random() < 0.3:
            entry = re.sub(r"\b(rain|w)\b", r"\1[j]", law)
            declaration = "" if is_stan else f"vector[{count}] {name}; "
            return f"{declaration}for (j in 1:{count}) {name}[j] ~ {entry};"
        if is_stan and self.random.random() < 0.3:
            return f"target += {law.replace('(', f'_lpdf({name} | ', 1)};"
        return f"{name}{'' if is_stan else sizes} ~ {law};"

    def priors(self, text: str) -> tuple[list[str], list[str]]:
        """The declarations and the statements of the parameters that the text reads."""
        declarations, statements = [], []
        for name, (sizes, kind, laws) in reversed(rules.PARAMETERS.items()):
            if not re.search(rf"\b{name}\b(?!\()", text):
                continue
            law = self.random.choice(laws)
            text += f" {law}"
            self.model.priors = {name: law} | self.model.priors
            declarations.insert(0, f"{kind} {name};")
            statements.insert(0, self.prior(name, sizes, law))
        return declarations, statements

    def write(self, is_measured: bool) -> None:
        model = self.model
        is_stan = model.dialect == "stan"
        data, statements = [DECLARATIONS[model.dialect]], []
        for name in ["y1", "y2"][: 2 if is_measured else self.random.choice([1, 1, 2])]:
            support = model.supports[name] = self.random.choice(["real", *rules.LAWS])
            piece = (self.measurement if is_measured else self.statement)(name, support)
            model.outcomes[name] = piece.meaning
            statements.insert(self.random.choice([0, 1]), piece.text)
            self.may_chain = support in ("real", "positive")
            kind = "real" if support in ("real", "positive") else "int"
            declared = {"real": "vector[N]", "int": "array[N] int"}[kind]
            data.append(f"{declared if is_stan else f'column {kind}'} {name};")
        prepared = [STAN_MATRIX] * is_stan + self.setups["data"]
        setups, derived = self.setups["parameters"], []
        text = " ".join(prepared + setups + statements)
        declarations, priors = self.priors(" ".join(setups + statements))
        if "a" in model.priors and "guarded" not in self.avoided and self.random.random() < 0.3:
            priors.append(self.random.choice(rules.GUARDS))
            text += priors[-1]
            model.priors["a"] = f"at_least({model.priors['a']}, {rules.GUARD_BOUND})"
            model.marks |= {"guarded", "shard", "pymc"}
        may_save = "shard" not in self.avoided and "chained" not in model.marks
        if setups and may_save and self.random.random() < 0.4:
            count = self.random.randint(1, len(setups))
            derived, setups = setups[:count], setups[count:]
            model.marks.add("shard")
        likelihood = setups + statements
        blocks = {
            "functions": [
                x for name, x in rules.FUNCTIONS.items() if re.search(rf"\b{name}\(", text)
            ],
            "data": data,
            "transformed data": prepared,
        }
        if is_stan:
            blocks |= {"parameters": declarations, "transformed parameters": derived}
            blocks |= {"model": priors + likelihood}
        else:
            blocks |= {"priors": priors + derived, "likelihood": likelihood}
        text = "".join(
            f"{name} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
            for name, lines in blocks.items()
            if lines
        )
        counts = ["N", "size(x)"] if is_stan else ["size(x)", "rows(w)", "rows(X)"]
        text = text.replace("$N", self.random.choice(counts))
        model.text = text.replace("$G", "G" if is_stan else "levels(g)")


def generate(
    seed: int, is_discrete: bool, avoided: str, stan_share: float = 0.3, is_measured: bool = False
) -> Model:
    """A model with no rule of the avoided mark. If it is discrete, it has few enough rows to
    enumerate."""
    for attempt in range(100):
        generator = Generator(seed * 100 + attempt, is_discrete, avoided, stan_share)
        generator.write(is_measured)
        model = generator.model
        if model.priors and bool(model.discrete) == is_discrete:
            break
    model.seed = seed
    source = np.random.default_rng(seed)
    rain = source.normal(0, 0.8, source.integers(2, 4 if is_discrete else 5)).round(2)
    count = source.choice([5, 6] if is_discrete else [4, 9, 14, 37])
    data = model.data = make_rows(model, count, rain, source)
    data["g"][-len(rain) :], data["h"][:2] = range(len(rain)), [1, 0]
    # A statement that is marked "whole" cannot skip a blank outcome.
    if model.dialect == "model" and "whole" not in model.marks and source.random() < 0.4:
        for name in model.outcomes:
            data[name][source.integers(0, count, 2)] = np.nan
    return model
