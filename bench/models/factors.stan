// Scores as the product of a user's and an item's D latent factors.
data {
  int<lower=0> N, U, I, D;
  array[N] int<lower=1, upper=U> user;
  array[N] int<lower=1, upper=I> item;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> tau, sigma;
  array[U] vector[D] taste;
  array[I] vector[D] loading;
}
model {
  vector[N] expected;
  mu ~ normal(0, 5);
  tau ~ normal(0, 1);
  sigma ~ exponential(1);
  for (u in 1:U) {
    taste[u] ~ std_normal();
  }
  for (i in 1:I) {
    loading[i] ~ normal(0, tau);
  }
  for (n in 1:N) {
    expected[n] = mu + dot_product(taste[user[n]], loading[item[n]]);
  }
  y ~ normal(expected, sigma);
}
