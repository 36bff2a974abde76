functions {
  int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
  vector rate(real t, vector y, real k) { return -k * y; }
  real own_lpdf(real y, data real m) { return -square(y - m); }
  void lean_lp(real x) { target += x; }
}
transformed data {
  int N = fib(4);
  array[2] tuple(real, array[N] int) t = {(0.5, {1, 2, 3}), (1.5, {3, 2, 1})};
  matrix[N, 2] A = [[1, 2], [3, 4], [5, 7]];
  real s = normal_rng(0, 1);
  while (s < 3) { s += 1; if (s > 2) break; else continue; }
}
parameters {
  real<lower=0, upper=N> k;
  vector<offset=1, multiplier=2>[2] v;
  cholesky_factor_cov[2] L;
  array[2] simplex[N] w;
}
transformed parameters {
  array[2] vector[2] y = ode_rk45(rate, v, 0, {1, 2}, k);
}
model {
  k ~ own(s);
  lean_lp(w[1, 2]);
  for (i in t[1].2) target += normal_lpdf(A[i, :] * v | 0, 1);
  v[{2, 1}] ~ multi_normal_cholesky(y[2], L);
  profile("p") { if (k > 9) reject("k = ", k); }
}
generated quantities {
  matrix[2, 2] B = (A' * A) \ (L .* L);
  int c = categorical_rng(w[2]) %/% 2;
}
