import pytest

from tests.support.messages import extract_link

PASSWORD = "a long enough password"


def set_password(agency, link, password=PASSWORD):
    body = {"secret": link.rpartition("/")[2], "password": password}
    return agency.http.post("/api/v1/password", json=body)


def sign_in(agency, email, **fields):
    body = {"email": email, "password": PASSWORD, **fields}
    return agency.http.post("/api/v1/sign-in", json=body)


def invite_user(client, email, status=201, **fields):
    body = {"email": email, "name": "Ann", "roles": ["clinician"], **fields}
    return client.post("/users", body, status=status)


def test_an_address_may_have_an_account_in_each_organisation(agency):
    email = "ann@example.org"
    elm, oak = (
        invite_user(client, email) for client in (agency.admin, agency.outsider)
    )
    invite_user(agency.admin, email.upper(), status=422)
    set_password(agency, elm["password_link"])
    set_password(agency, oak["password_link"], "another long password")

    assert sign_in(agency, email).status_code == 204
    assert "Elm Care" in agency.http.get("/account").text

    link = agency.outsider.post(f"/users/{oak['id']}/password-link")["password_link"]
    set_password(agency, link)
    assert sign_in(agency, email).json()["errors"][0]["field"] == "organisation"
    assert "Care" not in sign_in(agency, email, password="wrong").text
    assert sign_in(agency, email, organisation="oak care").status_code == 204
    assert "Oak Care" in agency.http.get("/account").text


def test_correcting_an_invitation_ends_the_old_link_and_invites_again(
    alert_scenario, inbox
):
    agency, admin = alert_scenario.agency, alert_scenario.admin
    user = invite_user(admin, "typo@elm.example")
    agency.run_jobs()
    [mistaken_email] = inbox.pop_messages()

    admin.patch(f"/users/{user['id']}", {"email": "nina@elm.example"}, status=422)
    admin.patch(f"/users/{user['id']}", {"email": "ann@elm.example", "name": "Ann B"})
    agency.run_jobs()

    [email] = inbox.pop_messages()
    assert (email["To"], "Ann B" in email.get_content()) == ("ann@elm.example", True)
    assert set_password(agency, extract_link(mistaken_email)).status_code == 401
    assert set_password(agency, extract_link(email)).status_code == 204

    admin.post(f"/users/{user['id']}/access-reset")
    assert agency.http.get("/api/v1/residents").status_code == 401
    assert sign_in(agency, "ann@elm.example").status_code == 401


def test_the_contact_duty_follows_a_changed_address(alert_scenario):
    admin = alert_scenario.admin
    alert_scenario.set_policy(contact_email="nina@elm.example")
    admin.patch(f"/users/{alert_scenario.nina.user_id}", {"email": "n@elm.example"})
    assert admin.get("/alert-policy")["contact_email"] == "n@elm.example"


def test_a_caregiver_invited_as_a_user_sees_their_visits(site):
    existing_id = site.admin.post("/caregivers", {"name": "Ann"})["id"]
    fields = {"roles": ["caregiver"], "caregiver": "new"}
    invite_user(site.admin, "ann@elm.example", 422, **fields)
    for email, changes in (
        ("ann@elm.example", {"caregiver": existing_id}),
        ("bea@elm.example", {"name": "Bea"}),
    ):
        user = invite_user(site.admin, email, **fields | changes)
        set_password(site, user["password_link"])
        assert site.http.get("/").status_code == 200
    assert [row["name"] for row in site.admin.get("/caregivers")] == ["Ann", "Bea"]


def test_wrong_passwords_do_not_block_a_reset_link(site):
    statuses = [sign_in(site, "admin@elm.example").status_code for _ in range(9)]
    assert statuses[-1] == 429
    assert set_password(site, site.admin.password_link).status_code == 204


def test_a_page_that_reloads_itself_does_not_keep_a_session_alive(clock, site):
    set_password(site, site.admin.password_link)
    site.http.cookies.set("carelens_unattended", "1")
    statuses = []
    for _ in range(2):
        clock.shift(20 * 60)
        statuses.append(site.http.get("/jobs", follow_redirects=False).status_code)
    assert statuses == [200, 303]


def test_only_an_explicit_null_clears_the_responsible_clinician(site):
    path = f"/residents/{site.add_resident(clinician_id=site.clinician.user_id)}"
    assert site.admin.patch(path, {"name": "Ada"})["clinician_id"]
    assert site.admin.patch(path, {"clinician_id": None})["clinician_id"] is None


def test_the_rate_limit_ignores_how_a_token_is_spelled(site):
    token = site.clinician.token
    site.settings.requests_per_minute = 3
    statuses = [
        site.http.get("/api/v1/tokens", headers=headers).status_code
        for headers in (
            *[{"Authorization": f"Bearer {token}"}] * 3,
            {"Authorization": f"bearer {token}"},
            {"Authorization": f"BEARER  {token}"},
            {"Authorization": f"Bearer {token}", "Cookie": "carelens=other"},
        )
    ]
    assert statuses == [200] * 3 + [429] * 3


def test_invented_tokens_share_one_rate_limit(site):
    site.settings.requests_per_minute = 2
    statuses = [
        site.http.get(
            "/api/v1/tokens", headers={"Authorization": f"Bearer {index}"}
        ).status_code
        for index in range(3)
    ]
    assert statuses == [401, 401, 429]


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({"roles": []}, "roles: choose at least one"),
        ({"name": " "}, "name: must not be empty"),
        ({"name": "x" * 201}, "name: must have at most 200 characters"),
        ({"name": None}, "name: must be text"),
        ({"roles": "admin"}, "roles: must be a list"),
    ],
)
def test_validation_errors_are_worded_for_people(site, fields, detail):
    assert invite_user(site.admin, "a@elm.example", 422, **fields)["detail"] == detail
