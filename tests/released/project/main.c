double weight(int i);

void weigh(double *a, int n) {
#pragma omp target teams map(tofrom : a[0 : n])
  {
    double w = weight(n);
#pragma omp parallel for firstprivate(w)
    for (int i = 0; i < n; i++)
      a[i] *= w;
  }
}

void stamp(int *a, int *counter, int n) {
#pragma omp target teams num_teams(1) map(from : a[0 : n]) map(tofrom : counter[0 : 1])
  {
    int id = *counter + 1;
    *counter = id;
#pragma omp parallel for firstprivate(id)
    for (int i = 0; i < n; i++)
      a[i] = id;
  }
}

int main(void) { return 0; }
