// Ratings on a scale of C steps.
data {
  int<lower=0> N, K;
  int<lower=2> C;
  array[N] row_vector[K] X;
  array[N] int<lower=1, upper=C> y;
}
parameters {
  vector[K] beta;
  ordered[C - 1] cuts;
}
model {
  beta ~ normal(0, 2);
  cuts ~ student_t(3, 0, 2.5);
  for (n in 1:N) {
    y[n] ~ ordered_logistic(X[n] * beta, cuts);
  }
}
