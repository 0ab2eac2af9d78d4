"""Single-level and multilevel PCA of shapes (Farnell et al. 2017)."""

from models.pca.multilevel import MultilevelPCA, fit_multilevel
from models.pca.procrustes import generalised_procrustes
from models.pca.single import PCA, Modes, fit_pca

__all__ = ["PCA", "Modes", "MultilevelPCA", "fit_multilevel", "fit_pca", "generalised_procrustes"]
