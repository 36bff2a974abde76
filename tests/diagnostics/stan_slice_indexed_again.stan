model {
  array[3] vector[2] rows_of;
  rows_of[1][1:2] = [0, 1]';
  rows_of[2:3][1] = [0, 1]'; // error: on the left of an assignment, a slice cannot be indexed again
}
