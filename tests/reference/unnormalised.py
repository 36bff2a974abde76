"""A Stan program that prints each distribution's _lupdf, with one argument at a time a parameter.

unnormalised.txt has what CmdStan 2.39 prints for it. To renew that, compile the program that this
script writes, and run `diagnose init=0`. It prints each line three times; keep the second set.
"""

VALUES = """
  vector[2] v = [0.3, 0.7]'; vector[2] w = [1.4, 2.2]'; array[2] vector[2] vs = {v, w};
  matrix[2, 2] S = [[2, 0.3], [0.3, 1.5]]; matrix[2, 2] T = [[1.2, -0.4], [-0.4, 3]];
  matrix[2, 2] L = cholesky_decompose(S); matrix[2, 2] M = cholesky_decompose(T);
  matrix[3, 3] R = [[1, 0.3, 0.1], [0.3, 1, 0.2], [0.1, 0.2, 1]];
  matrix[3, 3] C = cholesky_decompose(R); array[2] int ns = {3, 5}; array[2] int bs = {0, 1};
"""
CALLS = """
std_normal 0.7; normal 0.7 0.2 1.3; skew_normal 0.7 0.2 1.3 2.1; exp_mod_normal 0.7 0.2 1.3 2.1
student_t 0.7 3.5 0.2 1.3; cauchy 0.7 0.2 1.3; double_exponential 0.7 0.2 1.3
skew_double_exponential 0.7 0.2 1.3 0.3; logistic 0.7 0.2 1.3; gumbel 0.7 0.2 1.3
lognormal 0.7 0.2 1.3; exponential 0.7 1.3; gamma 0.7 2.5 1.3; inv_gamma 0.7 2.5 1.3
chi_square 0.7 3.5; inv_chi_square 0.7 3.5; scaled_inv_chi_square 0.7 3.5 1.3; weibull 0.7 2.5 1.3
frechet 0.7 2.5 1.3; loglogistic 0.7 2.5 1.3; rayleigh 0.7 1.3; pareto 1.7 0.6 2.5
pareto_type_2 1.7 0.2 1.3 2.5; uniform 0.7 0.2 1.5; beta 0.7 2.5 1.3; beta_proportion 0.7 0.4 3.5
von_mises 0.7 0.2 1.3; binomial 3 7 0.4; binomial_logit 3 7 0.4; beta_binomial 3 7 2.5 1.3
poisson 3 2.5; poisson_log 3 0.4; neg_binomial 3 2.5 1.3; neg_binomial_2 3 2.5 1.3
neg_binomial_2_log 3 0.4 1.3; beta_neg_binomial 3 2.5 1.3 3.5; yule_simon 4 2.5; bernoulli 1 0.4
multinomial ns v; multinomial_logit ns w; dirichlet_multinomial ns w; dirichlet v w
normal_id_glm v S 0.2 w 1.3; poisson_log_glm ns S 0.2 v; neg_binomial_2_log_glm ns S 0.2 v 1.3
binomial_logit_glm bs ns S 0.2 v; multi_normal vs v S; multi_normal_prec v w S
multi_normal_cholesky v w L; multi_student_t v 3.5 w S; multi_student_t_cholesky v 3.5 w L
multi_gp T S w; multi_gp_cholesky T L w; lkj_corr R 2.5; lkj_corr_cholesky C 2.5; lkj_cov S v w 2.5
wishart S 3.5 T; inv_wishart S 3.5 T; wishart_cholesky L 3.5 M; inv_wishart_cholesky L 3.5 M
"""


def calls():
    for call in CALLS.strip().replace("\n", ";").split(";"):
        name, *arguments = call.split()
        is_whole = [word.isdigit() or word in ("ns", "bs") for word in arguments]
        for place, word in enumerate(arguments):
            if not is_whole[place]:
                varied = "{v, w * (1 + u)}" if word == "vs" else f"{word} * (1 + u)"
                first, *rest = [*arguments[:place], varied, *arguments[place + 1 :]]
                yield f"{name}_lup{'m' if is_whole[0] else 'd'}f({first} | {', '.join(rest)})"


def program():
    prints = "".join(f'  print("{call} = ", {call});\n' for call in calls())
    return f"transformed data {{{VALUES}}}\nparameters {{ real u; }}\nmodel {{\n{prints}}}\n"


if __name__ == "__main__":
    print(program())
