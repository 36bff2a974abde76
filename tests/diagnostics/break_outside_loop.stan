transformed data {
  break; // error: break and continue belong in a loop
}
