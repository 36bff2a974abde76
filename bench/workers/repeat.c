/* Calls a gradient many times, so that the cost of calling C from Python is not charged to it. */
typedef int gradient_function(void *model, const double *point, double *lp, double *gradient);

int repeat(gradient_function *function, void *model, const double *point, double *gradient,
           long count) {
    double lp;
    int status = 0;
    for (long i = 0; i < count && status == 0; i++)
        status = function(model, point, &lp, gradient);
    return status;
}
