// A continuous-time filter for each subject of a panel, written as a package's template would be:
// a table says which parameter goes in which cell of which matrix, and is searched at each use.
functions {
  // Each row of the table has a matrix, a row, a column, a parameter and a transform.
  matrix fill(int which, int n, int m, array[,] int table, vector values) {
    matrix[n, m] made = rep_matrix(0, n, m);
    for (k in 1:size(table)) {
      if (table[k, 1] == which) {
        real value = values[table[k, 4]];
        if (table[k, 5] == 1) value = log1p_exp(value);
        if (table[k, 5] == 2) value = -log1p_exp(value) - 1;
        made[table[k, 2], table[k, 3]] = value;
      }
    }
    return made;
  }
}
data {
  int<lower=1> N, K, S, P, E;
  array[E, 5] int table;
  array[N] int subject;
  vector[N] gap;
  array[N] int seen;
  array[N, K] int which;
  array[N] vector[K] y;
}
parameters {
  vector[P] common;
  array[S] vector[K] own;
}
model {
  vector[K] m;
  matrix[K, K] C;
  common ~ normal(0, 1);
  for (s in 1:S) own[s] ~ normal(0, 1);
  for (n in 1:N) {
    vector[P] values = common;
    values[1:K] += own[subject[n]];
    matrix[K, K] drift = fill(1, K, K, table, values);
    matrix[K, K] diffusion = tcrossprod(fill(2, K, K, table, values));
    matrix[K, K] noise = tcrossprod(fill(3, K, K, table, values));
    vector[K] level = fill(4, K, 1, table, values)[:, 1];
    if (n == 1 || subject[n] != subject[max(n - 1, 1)]) {
      m = rep_vector(0, K);
      C = identity_matrix(K);
    }
    real left = gap[n];
    while (left > 0) {
      real dt = fmin(left, 1);
      matrix[K, K] A = matrix_exp(drift * dt);
      m = A * m;
      C = quad_form_sym(C, A') + diffusion * dt;
      left -= dt;
    }
    array[seen[n]] int o = which[n, 1:seen[n]];
    matrix[seen[n], seen[n]] V = C[o, o] + noise[o, o];
    matrix[K, seen[n]] gain = mdivide_right_spd(C[:, o], V);
    vector[seen[n]] error = y[n, o] - m[o] - level[o];
    target += multi_normal_lpdf(error | rep_vector(0, seen[n]), V);
    m += gain * error;
    C -= gain * C[o, :];
    C = 0.5 * (C + C');
  }
}
