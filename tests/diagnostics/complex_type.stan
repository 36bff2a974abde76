data {
  complex z; // error: complex numbers are not implemented
}
