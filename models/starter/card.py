"""The starter bundle's model card. docs/model-card.md gives its measured figures."""

from models.result import ModelCard
from models.starter.population import MAX_AGE, MIN_AGE
from models.training.fit_card import common_limits


def starter_card(people: int) -> ModelCard:
    return ModelCard(
        name="FaceScreen starter",
        population=(
            f"{people:,} simulated faces, and no real person's. Each is the published mean face for its age and "
            "sex (Matthews et al. 2018; Holzleitner and DeBruine), plus adult variation from ICT-FaceKit and "
            "smooth random relief, with sizes from the 3D Facial Norms (Weinberg et al. 2016)."
        ),
        ancestry="mainly European",
        people=people,
        tuned_on=(
            "The amount of simulated relief and the noise that the scorers tolerate were chosen while looking "
            "at the scores of six real adults, four published morphs and five blends of patients' heads. "
            "Figures on those faces are therefore optimistic."
        ),
        limits=[
            "Its reference population is simulated, so it is not for clinical decisions.",
            "Children's variation is that of adults, scaled. It has not been checked on any one real child.",
            *common_limits((MIN_AGE, MAX_AGE)),
        ],
    )
