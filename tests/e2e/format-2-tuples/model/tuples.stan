parameters { array[2, 2] tuple(real, real) t; }
model { for (i in 1:2) for (j in 1:2) { t[i, j].1 ~ normal(10 * i + j, 1); t[i, j].2 ~ normal(0, 1); } }
