"""Who may use each route of the site. The service's test fails for a route that has no rule."""

EVERYONE = ("stranger", "clinician", "admin")
SIGNED_IN = ("clinician", "admin")
CLINICIAN = ("clinician",)
ADMIN = ("admin",)

RULES = {
    ("GET", "/sign-in"): EVERYONE,
    ("POST", "/sign-in"): EVERYONE,
    ("POST", "/sign-out"): SIGNED_IN,
    ("GET", "/"): SIGNED_IN,
    ("GET", "/screenings.csv"): CLINICIAN,
    ("GET", "/upload"): CLINICIAN,
    ("POST", "/upload"): CLINICIAN,
    ("GET", "/screenings/{screening_id}"): CLINICIAN,
    ("POST", "/screenings/{screening_id}/review"): CLINICIAN,
    ("POST", "/screenings/{screening_id}/rescore"): CLINICIAN,
    ("POST", "/screenings/{screening_id}/erase"): CLINICIAN,
    ("GET", "/screenings/{screening_id}/report.pdf"): CLINICIAN,
    ("GET", "/screenings/{screening_id}/fhir.json"): CLINICIAN,
    ("GET", "/screenings/{screening_id}/phenopacket.json"): CLINICIAN,
    ("GET", "/screenings/{screening_id}/{name}"): CLINICIAN,
    ("GET", "/admin"): ADMIN,
    ("POST", "/admin/models"): ADMIN,
    ("GET", "/admin/models/{model_id}"): ADMIN,
    ("POST", "/admin/models/{model_id}/compare"): ADMIN,
    ("POST", "/admin/models/{model_id}/activate"): ADMIN,
}
