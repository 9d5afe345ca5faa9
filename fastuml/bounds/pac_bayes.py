"""PAC-Bayes bounds, which hold for all posteriors Q over the hypotheses at once.

`kl` is KL(Q‖P) for a prior P fixed before the sample, and `risk` is the exact Q-average of R̂.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Floats, Values, formula, log_level, plain
from fastuml.bounds.finite import hoeffding
from fastuml.bounds.holdout import kl_upper


def pac_bayes_kl(risk: ArrayLike, n: ArrayLike, kl: ArrayLike, delta: ArrayLike = 0.05) -> Values:
    """Bound the risk of a hypothesis drawn from a posterior.

    The bound is `kl_upper` at log_size = kl + ln(2√n). With probability 1 − δ it bounds the
    Q-average of R for every Q. That is the risk of a hypothesis drawn from Q, not of a vote or of
    the mean weights. Assumes independent rows, a loss in [0, 1] and a prior fixed before the
    sample.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    kl : array-like
        KL(Q‖P), the divergence of the posterior from the prior.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    gibbs_posterior : Compute the posterior that has the least risk for its distance from the prior.
    pac_bayes_catoni : Bound the risk of a hypothesis drawn from a posterior, at a fixed
        temperature.

    References
    ----------
    The PAC-Bayes theorem of Seeger and Maurer.

    Examples
    --------
    >>> pac_bayes_kl(0.1, 1000, kl=5.0)
    0.1531...
    """
    return kl_upper(risk, n, delta, log_size=_complexity(n, kl))


@formula
def pac_bayes_mcallester(
    risk: ArrayLike, n: ArrayLike, kl: ArrayLike, delta: ArrayLike = 0.05
) -> Values:
    """Bound the risk of a hypothesis drawn from a posterior, in closed form.

    The bound is risk + √((kl + ln(2√n/δ))/(2n)). It claims and assumes what `pac_bayes_kl` does,
    and is never tighter.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    kl : array-like
        KL(Q‖P), the divergence of the posterior from the prior.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    pac_bayes_kl : Bound the risk of a hypothesis drawn from a posterior.

    References
    ----------
    McAllester's PAC-Bayes theorem.

    Examples
    --------
    >>> pac_bayes_mcallester(0.1, 1000, kl=5.0)
    0.1779...
    """
    deviation = hoeffding(n, delta, log_size=_complexity(n, kl), two_sided=False)
    return np.minimum(check.unit(risk, "risk") + deviation, 1.0)


@formula
def pac_bayes_catoni(
    risk: ArrayLike,
    n: ArrayLike,
    kl: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    c: ArrayLike,
    log_size: ArrayLike = 0.0,
) -> Values:
    """Bound the risk of a hypothesis drawn from a posterior, at a fixed temperature.

    The bound is (1 − exp(−c·risk − (kl + L)/n))/(1 − exp(−c)). It claims and assumes what
    `pac_bayes_kl` does, for a c > 0 **fixed in advance**. To take the best of m values of c, pass
    log_size = ln m.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    kl : array-like
        KL(Q‖P), the divergence of the posterior from the prior.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    c : array-like
        The inverse temperature.
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    pac_bayes_kl : Bound the risk of a hypothesis drawn from a posterior.

    References
    ----------
    Catoni's PAC-Bayes theorem.

    Examples
    --------
    >>> pac_bayes_catoni(0.1, 1000, kl=5.0, c=0.5)
    0.1432...
    """
    c = check.positive(c, "c")
    rate = (check.non_negative(kl, "kl") + log_level(delta, log_size)) / check.count(n, "n")
    return np.minimum(np.expm1(-c * check.unit(risk, "risk") - rate) / np.expm1(-c), 1.0)


def gibbs_posterior(
    risks: ArrayLike, beta: ArrayLike, *, prior: ArrayLike | None = None
) -> tuple[Floats, Values]:
    """Compute the posterior that has the least risk for its distance from the prior.

    It is Q ∝ P·exp(−beta·risks). beta = n·c minimises `pac_bayes_catoni`. Under `pac_bayes_kl`,
    beta may be tuned freely. `prior` is normalised, and uniform by default.

    Parameters
    ----------
    risks : array-like
        The sample risk of each hypothesis.
    beta : array-like
        The inverse temperature. At 0 the posterior is the prior.
    prior : array-like, optional
        A weight for each hypothesis (P).

    Returns
    -------
    weights : ndarray
        Q, along the last axis.
    kl : float
        KL(Q‖P).

    See Also
    --------
    pac_bayes_kl : Bound the risk of a hypothesis drawn from a posterior.

    References
    ----------
    The Gibbs variational principle.

    Examples
    --------
    >>> weights, kl = gibbs_posterior([0.1, 0.12, 0.3], beta=50.0)
    >>> weights.round(3), round(kl, 3)
    (array([0.731, 0.269, 0.   ]), 0.516)
    """
    risks, beta = check.non_negative.sequence(risks, "risks"), check.non_negative(beta, "beta")
    prior = np.ones(len(risks)) if prior is None else check.non_negative.sequence(prior, "prior")
    if len(prior) != len(risks) or not prior.any():
        raise ValueError("prior must have one entry for each risk, and not only zeros.")
    support = prior > 0
    log_prior = _log_normalised(np.log(prior[support]))
    with np.errstate(over="ignore", under="ignore"):
        tilt = np.multiply.outer(beta, risks[support] - risks[support].min())
        log_posterior = _log_normalised(log_prior - np.minimum(tilt, 1e300))
        weights = np.zeros((*beta.shape, len(risks)))
        weights[..., support] = np.exp(log_posterior)
        kl = (weights[..., support] * (log_posterior - log_prior)).sum(axis=-1)
    return weights, plain(np.maximum(kl, 0.0))


@formula
def majority_vote_first_order(
    risk: ArrayLike, n: ArrayLike, kl: ArrayLike, delta: ArrayLike = 0.05
) -> Values:
    """Bound the error rate of a weighted plurality vote.

    The bound is 2·`pac_bayes_kl`, for the vote with weights Q. It holds with probability 1 − δ
    under the assumptions of `pac_bayes_kl`, for the 0-1 loss and any number of classes.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    kl : array-like
        KL(Q‖P), the divergence of the posterior from the prior.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    majority_vote_tandem : Bound the error rate of a weighted vote by how often two voters err
        together.

    References
    ----------
    The first-order bound for votes, by Markov's inequality.

    Examples
    --------
    >>> majority_vote_first_order(0.1, 1000, kl=2.0)
    0.2907...
    """
    return np.minimum(2 * pac_bayes_kl(risk, n, kl, delta), 1.0)


@formula
def majority_vote_tandem(
    tandem_risk: ArrayLike, n: ArrayLike, kl: ArrayLike, delta: ArrayLike = 0.05
) -> Values:
    """Bound the error rate of a weighted vote by how often two voters err together.

    The bound is 4·`pac_bayes_kl` at 2·kl. `tandem_risk` is the sample mean of (the Q-mass of the
    voters that err)². The claim and the assumptions are those of `majority_vote_first_order`. It is
    tighter when the voters differ.

    Parameters
    ----------
    tandem_risk : array-like
        The sample mean of the squared mass of the voters that err.
    n : array-like
        The number of independent rows.
    kl : array-like
        KL(Q‖P), the divergence of the posterior from the prior.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    majority_vote_first_order : Bound the error rate of a weighted plurality vote.

    References
    ----------
    The second-order (tandem) bound for votes, by Markov's inequality.

    Examples
    --------
    >>> majority_vote_tandem(0.03, 1000, kl=2.0)
    0.2507...
    """
    tandem_risk, kl = check.unit(tandem_risk, "tandem_risk"), check.non_negative(kl, "kl")
    return np.minimum(4 * pac_bayes_kl(tandem_risk, n, 2 * kl, delta), 1.0)


def _complexity(n: ArrayLike, kl: ArrayLike) -> Values:
    return check.non_negative(kl, "kl") + (LN2 + np.log(check.count(n, "n")) / 2)


def _log_normalised(logs: Floats) -> Values:
    logs = logs - logs.max(axis=-1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))
