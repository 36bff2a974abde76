// nested.model, non-centred.
data {
  int N;
  array[N] int<lower=1> district, school, room;
  vector[N] x, y;
}
parameters {
  real typical, slope;
  real<lower=0> sd_district, sd_school, sd_room, sigma;
  vector[max(district)] z_district;
  vector[max(school)] z_school;
  vector[max(room)] z_room;
}
model {
  typical ~ normal(50, 20);
  slope ~ normal(0, 10);
  [sd_district, sd_school, sd_room] ~ normal(0, 10);
  sigma ~ normal(0, 20);
  z_district ~ std_normal();
  z_school ~ std_normal();
  z_room ~ std_normal();
  y ~ normal(typical + slope * x + sd_district * z_district[district]
             + sd_school * z_school[school] + sd_room * z_room[room], sigma);
}
