"""Makes a model and its table from a seed, by expanding the rules of `rules.py`."""

import random
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tests.random_models import rules
from tests.random_models.meaning import Law, Values, evaluate
from tests.random_models.rules import EACH_ROW, Rule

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
            with np.errstate(all="ignore"):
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
    def __init__(self, seed: int, is_discrete: bool, avoided: str):
        self.random = random.Random(seed)
        is_stan = not is_discrete and self.random.random() < 0.3
        self.model = Model(seed, "stan" if is_stan else "model")
        self.setups: dict[str, list[str]] = {"data": [], "parameters": []}
        self.name_count = 0
        self.avoided = {"stan", "model"} - {self.model.dialect}
        self.avoided.add(avoided)
        self.is_discrete = is_discrete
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
        a, b = self.random.choices(rules.LAWS[support], k=2)
        suffix = "_lpdf" if support in ("real", "positive") else "_lpmf"

        def each(text: str) -> str:
            return re.sub(r"\$[A-Z]", lambda hole: hole[0].lower(), text)

        def scored(text: str, outcome: str) -> str:
            return text.replace("(", f"{suffix}({outcome} | ", 1)

        b = re.sub(r"(\$[A-Z])1", r"\g<1>2", b)
        a_i, b_i = scored(each(a), f"{y}[i]"), scored(each(b), f"{y}[i]")
        undrawn = "predict simulate new levels whole"
        forms = [
            Rule(f"{y} ~ {a};", a),
            Rule(f"{y} ~ {a};", a),
            Rule(f"{EACH_ROW} {y}[i] ~ {each(a)};", a),
            Rule(f"{EACH_ROW} {y}[i] ~ {each(a)};", a),
            Rule(f"target += {scored(a, y)};", a, marks="stan"),
            Rule(f"{EACH_ROW} target += {a_i};", a, marks="stan"),
            Rule(
                f"{EACH_ROW} {{ if ($b1) {y}[i] ~ {each(a)}; else {y}[i] ~ {each(b)}; }}",
                f"either($B1, {a}, {b})",
            ),
            Rule(f"{EACH_ROW} target += n[i] * {a_i};", f"weighted({a}, n)", marks=undrawn),
            Rule(
                f"{EACH_ROW} target += log_mix(p, {a_i}, {b_i});",
                f"mixture(p, {a}, {b})",
                marks=undrawn,
            ),
        ]
        linear = "$V1 + beta[:, :1] * q1 + beta[:, 1:] * q2"
        wrapped = {
            "real": [
                (f"left_censored({a}, $B1)", "", "model"),
                (f"right_censored({a}, $B1)", "", "model"),
                ("normal_id_glm(X, $V1, beta, s)", f"normal({linear}, s)", "whole"),
            ],
            "positive": [
                ("normal(tanh($V1), $S1) T[0, ]", "positive_normal(tanh($V1), $S1)", ""),
                (f"right_censored({a}, $B1)", "", "model"),
            ],
            "count": [(f"zero_inflated(p, {a})", "", "model"), (f"hurdle(p, {a})", "", "model")],
            "binary": [
                ("bernoulli_logit_glm(X, $V1, beta)", f"bernoulli_logit({linear})", "whole")
            ],
        }
        for text, meaning, marks in wrapped[support]:
            forms.append(Rule(f"{y} ~ {text};", meaning or text, marks=marks))
            if "glm" not in text:
                forms.append(
                    Rule(f"{EACH_ROW} {y}[i] ~ {each(text)};", meaning or text, "", "", marks)
                )
        return self.expand(self.random.choice(self.allowed(forms)), 0)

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
            statements.insert(0, f"{name}{sizes * (self.model.dialect == 'model')} ~ {law};")
        return declarations, statements

    def write(self) -> None:
        model = self.model
        is_stan = model.dialect == "stan"
        data, statements = [DECLARATIONS[model.dialect]], []
        for name in ["y1", "y2"][: self.random.choice([1, 1, 2])]:
            support = model.supports[name] = self.random.choice(["real", *rules.LAWS])
            piece = self.statement(name, support)
            model.outcomes[name] = piece.meaning
            statements.append(piece.text)
            kind = "real" if support in ("real", "positive") else "int"
            declared = {"real": "vector[N]", "int": "array[N] int"}[kind]
            data.append(f"{declared if is_stan else f'column {kind}'} {name};")
        prepared = [STAN_MATRIX] * is_stan + self.setups["data"]
        likelihood = self.setups["parameters"] + statements
        text = " ".join(prepared + likelihood)
        declarations, priors = self.priors(" ".join(likelihood))
        blocks = {
            "functions": [
                x for name, x in rules.FUNCTIONS.items() if re.search(rf"\b{name}\(", text)
            ],
            "data": data,
            "transformed data": prepared,
        }
        if is_stan:
            blocks |= {"parameters": declarations, "model": priors + likelihood}
        else:
            blocks |= {"priors": priors, "likelihood": likelihood}
        text = "".join(
            f"{name} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
            for name, lines in blocks.items()
            if lines
        )
        counts = ["N", "size(x)"] if is_stan else ["size(x)", "rows(w)", "rows(X)"]
        text = text.replace("$N", self.random.choice(counts))
        model.text = text.replace("$G", "G" if is_stan else "levels(g)")


def generate(seed: int, is_discrete: bool, avoided: str) -> Model:
    """A model with no rule of the avoided mark. If it is discrete, it has few enough rows to
    enumerate."""
    for attempt in range(100):
        generator = Generator(seed * 100 + attempt, is_discrete, avoided)
        generator.write()
        model = generator.model
        if model.priors and bool(model.discrete) == is_discrete:
            break
    model.seed = seed
    source = np.random.default_rng(seed)
    rain = source.normal(0, 0.8, source.integers(2, 4)).round(2)
    count = source.choice([5, 6] if is_discrete else [5, 9, 14, 37])
    data = model.data = make_rows(model, count, rain, source)
    data["g"][-len(rain) :], data["h"][:2] = range(len(rain)), [1, 0]
    # A statement that is marked "whole" cannot skip a blank outcome.
    if model.dialect == "model" and "whole" not in model.marks and source.random() < 0.4:
        for name in model.outcomes:
            data[name][source.integers(0, count, 2)] = np.nan
    return model
