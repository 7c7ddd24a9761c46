double conductivity(double t) { return 1 + t / 300; }

#pragma omp declare target
void slopes(double *out, double t) {
  out[0] = t / 2;
  out[1] = t / 4;
}
#pragma omp end declare target
