// The four findings that the README shows.
#include <stdlib.h>

double conductivity(double t);
void slopes(double *out, double t);

void conduct(double *u, int n) {
#pragma omp target teams distribute parallel for map(u[0 : n])
  for (int i = 0; i < n; i++)
    u[i] *= conductivity(u[i]);
}

double first_cell(void) {
  double *u = calloc(1024, sizeof *u);
#pragma omp target teams distribute parallel for map(to : u[0 : 1024])
  for (int i = 0; i < 1024; i++)
    u[i] = 300 + i;
  return u[0];
}

void cool(double *u, int n) {
#pragma omp target map(u[0 : n])
  for (int i = 0; i < n; i++)
    u[i] -= 1;
}

static double steepness(double t) {
  double slope[2];
  slopes(slope, t);
  return slope[0] + slope[1];
}

void steepen(double *u, int n) {
#pragma omp target teams distribute parallel for map(u[0 : n])
  for (int i = 0; i < n; i++)
    u[i] += steepness(u[i]);
}

int main(void) { return first_cell() != 300; }
