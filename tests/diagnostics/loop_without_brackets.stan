transformed data {
  for i in 1:3 print(i); // error: a loop is written: for (i in 1:N) { ... }
}
