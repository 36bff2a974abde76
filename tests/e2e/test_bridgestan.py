"""BridgeStan's C interface, through ctypes, against closed forms."""

import ctypes
import json
import math
import subprocess
import threading

import numpy as np
import pytest

# Python cannot load a sanitized library.
pytestmark = pytest.mark.once

# At the position (m, u), with s = exp(u), the Jacobian adds u + m.
NORMAL = """
data { real y; }
transformed data { print("y is ", y); }
parameters { real m; real<lower=0> s; }
transformed parameters { real<upper=100> v = square(s); jacobian += m; }
model { y ~ normal(m, s); }
generated quantities { if (m > 5) reject("too far: ", m); real again = normal_rng(m, s); }
"""


class Model:
    def __init__(self, mcmcc, text, data=None, name="m"):
        if not (mcmcc.folder / "bridge/Makefile").exists():
            mcmcc("cmdstan", "bridge")
        program = mcmcc.write(f"{name}.stan", text)
        path = program.with_name(f"{name}_model.so")
        words = ["make", "STAN_THREADS=true", "STANCFLAGS=--include-paths=.", path]
        subprocess.run(words, cwd=mcmcc.folder / "bridge", check=True, capture_output=True)
        self.library = ctypes.CDLL(path)
        # nutpie does this too.
        path.unlink()
        program.unlink()
        self.printed = []
        self.callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)(
            lambda text, size: self.printed.append(ctypes.string_at(text, size).decode())
        )
        self.library.bs_set_print_callback(self.callback, None)
        self.handle = self.make("model", data and data.encode(), 1)

    def make(self, kind, *arguments):
        construct, error = self.library[f"bs_{kind}_construct"], ctypes.c_char_p()
        construct.restype = ctypes.c_void_p
        made = construct(*arguments, ctypes.byref(error))
        if not made:
            raise ValueError(error.value.decode())
        return ctypes.c_void_p(made)

    def text(self, name, *flags):
        function = self.library[f"bs_{name}"]
        function.restype = ctypes.c_char_p
        return function(self.handle, *flags).decode()

    def __call__(self, name, *arguments):
        """A list is an input, and a 1-tuple the size of an output. Returns the outputs, joined."""
        arrays = {i: np.array(a, float) for i, a in enumerate(arguments) if isinstance(a, list)}
        outputs = {i: np.zeros(a) for i, a in enumerate(arguments) if isinstance(a, tuple)}
        pointers = {i: ctypes.c_void_p(a.ctypes.data) for i, a in (arrays | outputs).items()}
        words = [pointers.get(i, a) for i, a in enumerate(arguments)]
        error = ctypes.c_char_p()
        if self.library[f"bs_{name}"](self.handle, *words, ctypes.byref(error)):
            raise ValueError(error.value.decode())
        return np.concatenate(list(outputs.values()))


@pytest.fixture
def normal(mcmcc, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    return Model(mcmcc, NORMAL, '{"y": 2}')


@pytest.mark.parametrize("propto", [0, 1])
@pytest.mark.parametrize("jacobian", [0, 1])
def test_densities_and_their_derivatives_are_exact(normal, propto, jacobian):
    m, u = at = [0.5, 0.3]
    r, w = 2 - m, math.exp(-2 * u)
    lp = -u - r * r * w / 2 + jacobian * (u + m) - (1 - propto) * math.log(2 * math.pi) / 2
    gradient = [r * w + jacobian, r * r * w - 1 + jacobian]
    hessian = np.array([[-w, -2 * r * w], [-2 * r * w, -2 * r * r * w]])
    for name, more, wanted in [
        ("", [(1,)], []),
        ("_gradient", [(1,), (2,)], gradient),
        ("_hessian", [(1,), (2,), (4,)], [*gradient, *hessian.flat]),
        ("_hessian_vector_product", [[3, -1], (1,), (2,)], hessian @ [3, -1]),
    ]:
        got = normal(f"log_density{name}", propto, jacobian, at, *more)
        assert got == pytest.approx([lp, *wanted], rel=1e-13)


def test_only_the_blocks_that_are_asked_for_run(normal):
    assert "".join(normal.printed) == "y is 2\n"
    assert normal.text("name") == "m_model" and "STAN_THREADS=true" in normal.text("model_info")
    assert [normal.text("param_names", 1, 0), normal.text("param_names", 0, 1)] == [
        "m,s,v",
        "m,s,again",
    ]
    draws = [
        normal("param_constrain", 0, 1, [1, 0], (3,), normal.make("rng", k)) for k in (1, 1, 2)
    ]
    assert draws[0][2] == draws[1][2] != draws[2][2]
    assert normal("param_constrain", 1, 0, [6, 0], (3,), None).tolist() == [6, 1, 1]
    assert normal("param_constrain", 0, 0, [6, 3], (2,), None) == pytest.approx([6, math.exp(3)])
    for call, cause in [
        (("param_constrain", 1, 1, [6, 0], (4,), normal.make("rng", 1)), r"m.stan:7:.*too far: 6"),
        (("param_constrain", 1, 1, [0, 0], (4,), None), "stream of random numbers"),
        (("param_constrain", 1, 0, [0, 3], (3,), None), "must be at most 100"),
        (("log_density", 1, 1, [0, 3], (1,)), "must be at most 100"),
        (("param_unconstrain", [0, -1], (2,)), "s is -1"),
        (("param_unconstrain_json", b'{"m": 1}', (2,)), "'s'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            normal(*call)


def test_data_and_starts_are_read(normal, mcmcc):
    for data, cause in [(None, "'y'"), (b'{"y": [', "^data"), (b"none.json", "none.json")]:
        with pytest.raises(ValueError, match=cause):
            normal.make("model", data, 1)
    normal.handle = normal.make("model", bytes(mcmcc.write("d.json", {"y": 3})), 1)
    assert normal("log_density", 1, 0, [0, 0], (1,)) == -4.5
    stream, radius = normal.make("rng", 1), ctypes.c_double(20)
    starts = [
        normal("param_initialize", b'{"m": 7}', stream, radius, 99, 1, (2,)) for _ in range(9)
    ]
    assert all(m == 7 and -20 < u < math.log(10) for m, u in starts)
    with pytest.raises(ValueError, match="must be at most 100"):
        normal("param_initialize", b'{"s": 11}', stream, radius, 3, 1, (2,))


def test_elements_have_stans_names_and_order(mcmcc):
    text = (
        """parameters { array[2] simplex[3] p; array[2] tuple(complex, vector<lower=0>[2]) t; }"""
    )
    model = Model(mcmcc, text)
    tuples = [f"t.{i}:{part}" for i in (1, 2) for part in ("1.real", "1.imag", "2.1", "2.2")]
    shares = [f"p.{i}.{k}" for k in (1, 2, 3) for i in (1, 2)]
    assert model.text("param_names", 0, 0).split(",") == shares + tuples
    assert model.text("param_unc_names").split(",") == shares[:4] + tuples
    named = {
        "p": [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4]],
        "t": [{"1": [1, 2], "2": [3, 4]}, {"1": [5, 6], "2": [7, 8]}],
    }
    values = [0.1, 0.3, 0.2, 0.3, 0.7, 0.4, *range(1, 9)]
    position = model("param_unconstrain", values, (12,))
    assert position[4:] == pytest.approx([1, 2, *np.log([3, 4]), 5, 6, *np.log([7, 8])])
    read = model("param_unconstrain_json", json.dumps(named).encode(), (12,))
    assert read == pytest.approx(position)
    assert model("param_constrain", 1, 0, list(position), (14,), None) == pytest.approx(values)


def test_only_an_array_of_tuples_has_its_first_index_fastest_in_a_position(mcmcc):
    model = Model(mcmcc, "parameters { array[2, 2] real a; array[2, 2] tuple(real, real) t; }")
    values = model("param_constrain", 0, 0, list(range(12)), (12,), None)
    assert values.tolist() == [0, 2, 1, 3, *range(4, 12)]


def test_threads_with_small_stacks_share_several_models(normal, mcmcc):
    text = """functions { real power(real x, int n) { return n ? x * power(x, n - 1) : 1; } }
        parameters { real x; } model { target += power(x, 1500 + (x > 9)); }"""
    deep = Model(mcmcc, text, name="deep")
    results = {}

    def work(k):
        for i in range(100):
            results[k, i] = normal("log_density_hessian", 1, i % 2, [k, 0], (1,), (2,), (4,))[1]
        results[k] = deep("log_density_gradient", 1, 1, [1], (1,), (1,))[1]

    usual = threading.stack_size(256 << 10)
    threads = [threading.Thread(target=work, args=[k]) for k in range(4)]
    for thread in threads:
        thread.start()
    threading.stack_size(usual)
    for thread in threads:
        thread.join()
    assert [results[k] for k in range(4)] == [1500] * 4
    assert all(results[k, i] == 2 - k + i % 2 for k in range(4) for i in range(100))
