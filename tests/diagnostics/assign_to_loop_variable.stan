transformed data {
  for (i in 1:3) i = 2; // error: 'i' is a loop variable, so it cannot be assigned to
}
// hint: Copy it to a new variable.
