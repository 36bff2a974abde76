// Right and wrong answers, with crossed effects of subject and item.
data {
  int<lower=0> N, S, I;
  array[N] int<lower=1, upper=S> subject;
  array[N] int<lower=1, upper=I> item;
  vector[N] x;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  real alpha, beta;
  real<lower=0> subject_sd, item_sd;
  vector[S] subject_z;
  vector[I] item_z;
}
transformed parameters {
  vector[S] subject_effect = subject_sd * subject_z;
  vector[I] item_effect = item_sd * item_z;
}
model {
  alpha ~ normal(0, 2.5);
  beta ~ normal(0, 1);
  subject_sd ~ exponential(1);
  item_sd ~ exponential(1);
  subject_z ~ std_normal();
  item_z ~ std_normal();
  y ~ bernoulli_logit(alpha + beta * x + subject_effect[subject] + item_effect[item]);
}
