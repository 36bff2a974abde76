// A Kalman filter of three series, with a call of the step for each month of the year.
functions {
  // The columns of s are the covariance, the mean, and the log density so far.
  matrix advance(matrix s, matrix A, matrix Q, matrix R, vector y) {
    int K = rows(A);
    vector[K] m = A * s[:, K + 1];
    matrix[K, K] P = quad_form_sym(s[:, 1:K], A') + Q;
    matrix[K, K] gain = P / (P + R);
    matrix[K, K] left = P - gain * P;
    real total = s[1, K + 2] + multi_normal_lpdf(y | m, P + R);
    return append_col(append_col(0.5 * (left + left'), m + gain * (y - m)), rep_vector(total, K));
  }
}
data {
  int<lower=1> N, K;
  array[N] vector[K] y;
}
parameters {
  matrix[K, K] A;
  vector<lower=0>[K] q, r;
  vector[12] level;
}
model {
  matrix[K, K] Q = diag_matrix(q);
  matrix[K, K] R = diag_matrix(r);
  matrix[K, K + 2] s = append_col(identity_matrix(K), rep_matrix(0, K, 2));
  for (year in 1:N %/% 12) {
    int t = 12 * year - 11;
    s = advance(s, A, Q, R, y[t] - level[1]);
    s = advance(s, A, Q, R, y[t + 1] - level[2]);
    s = advance(s, A, Q, R, y[t + 2] - level[3]);
    s = advance(s, A, Q, R, y[t + 3] - level[4]);
    s = advance(s, A, Q, R, y[t + 4] - level[5]);
    s = advance(s, A, Q, R, y[t + 5] - level[6]);
    s = advance(s, A, Q, R, y[t + 6] - level[7]);
    s = advance(s, A, Q, R, y[t + 7] - level[8]);
    s = advance(s, A, Q, R, y[t + 8] - level[9]);
    s = advance(s, A, Q, R, y[t + 9] - level[10]);
    s = advance(s, A, Q, R, y[t + 10] - level[11]);
    s = advance(s, A, Q, R, y[t + 11] - level[12]);
  }
  target += s[1, K + 2];
  to_vector(A) ~ normal(0, 0.5);
  q ~ lognormal(0, 1);
  r ~ lognormal(0, 1);
  level ~ normal(0, 1);
}
