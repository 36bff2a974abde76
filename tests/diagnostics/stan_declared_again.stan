functions {
  int twice(int n) { return 2 * n; }
  int twice(int n); // error: twice is already declared, on line 2
}
