"""Generalization bounds, as plain functions of numbers.

R is the true risk, and R̂ (`risk`) the mean loss on `n` independent rows of one distribution.
Logarithms are natural. These arguments mean the same everywhere:

delta
    δ, the chance that the claim fails. The class, n, δ, B, any prior and **the choice of bound**
    are fixed before seeing the sample: the least of m bounds needs δ/m in each.
log_size
    The log of the number of hypotheses for which the claim must hold at once. Formulas write
    L = log_size + ln(1/δ).
loss_range
    B. Losses lie in [0, B]; in a function without this argument, in [0, 1].
two_sided
    Whether the claim covers deviations in both directions. Formulas write s = 2 if so, else 1.

Arguments broadcast as in a ufunc, except for sequences such as `losses`; scalars give a float.
Anything outside a domain, NaN included, raises ValueError. Bounds on a risk are clipped to [0, B],
deviations are not, and sample sizes are whole floats. Roots are rounded to the safe side.
"""

from fastuml.bounds._arguments import least_size as least_size
from fastuml.bounds.betting import betting_mixture, betting_sequence, betting_upper
from fastuml.bounds.compression import compression_bound
from fastuml.bounds.covering import covering_bound, covering_delta, dudley, log_cover_ball
from fastuml.bounds.criteria import aic, bic
from fastuml.bounds.dimension import (
    log_growth,
    natarajan_linear,
    vc_bound,
    vc_realizable,
    vc_sample_size,
    vc_sample_size_lower,
)
from fastuml.bounds.finite import (
    erm_excess_risk,
    hoeffding,
    hoeffding_delta,
    hoeffding_sample_size,
    occam,
    realizable,
    realizable_sample_size,
    srm_select,
    srm_weights,
    union_bound,
)
from fastuml.bounds.gaffke import cost_upper, gaffke_upper
from fastuml.bounds.gaffke import gaffke_log_p_value as gaffke_log_p_value
from fastuml.bounds.holdout import (
    binomial_lower,
    binomial_upper,
    empirical_bernstein,
    hoeffding_bentkus,
    kl_lower,
    kl_upper,
)
from fastuml.bounds.online import hedge_eta, hedge_regret, perceptron_mistakes
from fastuml.bounds.pac_bayes import (
    gibbs_posterior,
    majority_vote_first_order,
    majority_vote_tandem,
    pac_bayes_catoni,
    pac_bayes_kl,
    pac_bayes_mcallester,
)
from fastuml.bounds.rademacher import (
    massart,
    multiclass_hinge_bound,
    rademacher_bound,
    rademacher_estimate,
    rademacher_l1,
    rademacher_l2,
)
from fastuml.bounds.regularisers import m_estimator_error
from fastuml.bounds.sgd import sgd_bound, sgd_iterations, sgd_step_size, sgd_strongly_convex
from fastuml.bounds.stability import rlm_bound, rlm_excess_risk, rlm_lambda, rlm_stability

__all__ = [
    "aic",
    "betting_mixture",
    "betting_sequence",
    "betting_upper",
    "bic",
    "binomial_lower",
    "binomial_upper",
    "compression_bound",
    "cost_upper",
    "covering_bound",
    "covering_delta",
    "dudley",
    "empirical_bernstein",
    "erm_excess_risk",
    "gaffke_upper",
    "gibbs_posterior",
    "hedge_eta",
    "hedge_regret",
    "hoeffding",
    "hoeffding_bentkus",
    "hoeffding_delta",
    "hoeffding_sample_size",
    "kl_lower",
    "kl_upper",
    "log_cover_ball",
    "log_growth",
    "m_estimator_error",
    "majority_vote_first_order",
    "majority_vote_tandem",
    "massart",
    "multiclass_hinge_bound",
    "natarajan_linear",
    "occam",
    "pac_bayes_catoni",
    "pac_bayes_kl",
    "pac_bayes_mcallester",
    "perceptron_mistakes",
    "rademacher_bound",
    "rademacher_estimate",
    "rademacher_l1",
    "rademacher_l2",
    "realizable",
    "realizable_sample_size",
    "rlm_bound",
    "rlm_excess_risk",
    "rlm_lambda",
    "rlm_stability",
    "sgd_bound",
    "sgd_iterations",
    "sgd_step_size",
    "sgd_strongly_convex",
    "srm_select",
    "srm_weights",
    "union_bound",
    "vc_bound",
    "vc_realizable",
    "vc_sample_size",
    "vc_sample_size_lower",
]
