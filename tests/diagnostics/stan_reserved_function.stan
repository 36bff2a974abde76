functions {
  int repeat(int n) { return n; } // error: 'repeat' is a reserved word in Stan, so it cannot be a name
}
