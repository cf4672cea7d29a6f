from datetime import timedelta

import pyotp
import pytest
from sqlalchemy import select

from carelens_services.organisation.accounts.models import Credential
from carelens_services.telemetry.devices.models import Device

PASSWORD = "a long enough password"
SIGN_IN_BODY = {"email": "Admin@Elm.example", "password": PASSWORD}


def set_password(agency):
    secret = agency.admin.password_link.rpartition("/")[2]
    return agency.http.post(
        "/api/v1/password", json={"secret": secret, "password": PASSWORD}
    )


def sign_in(agency, **changes):
    return agency.http.post("/api/v1/sign-in", json=SIGN_IN_BODY | changes)


def test_there_is_no_password_until_a_one_time_link_sets_it(agency):
    assert sign_in(agency).status_code == 401
    assert [set_password(agency).status_code for _ in range(2)] == [204, 401]

    agency.http.post("/api/v1/sign-out")
    assert agency.http.get("/api/v1/users").status_code == 401
    assert sign_in(agency).status_code == 204
    assert agency.http.get("/api/v1/users").status_code == 200


def test_a_sign_in_ends_after_half_an_idle_hour(clock, agency):
    set_password(agency)
    clock.shift(timedelta(minutes=31))

    page = agency.http.get("/residents?x=1", follow_redirects=False)
    assert page.headers["location"] == "/sign-in?next=%2Fresidents%3Fx%3D1"


def test_a_sign_in_that_is_kept_in_use_ends_after_14_hours(clock, agency):
    set_password(agency)
    cookie, status_codes = {"Cookie": f"carelens={agency.http.cookies['carelens']}"}, []
    for _ in range(30):
        clock.shift(timedelta(minutes=29))
        status_codes.append(
            agency.http.get("/api/v1/tokens", headers=cookie).status_code
        )

    assert status_codes == [200] * 28 + [401] * 2


@pytest.mark.parametrize("email", [SIGN_IN_BODY["email"], "nobody@elm.example"])
def test_sign_in_is_rate_limited_alike_for_real_and_unknown_accounts(
    clock, agency, email
):
    set_password(agency)
    responses = [sign_in(agency, email=email, password="wrong") for _ in range(9)]
    assert [response.status_code for response in responses] == [401] * 8 + [429]
    assert sign_in(agency, email=email).status_code == 429

    clock.shift(int(responses[-1].headers["retry-after"]))
    assert sign_in(agency).status_code == 204


def test_a_required_authenticator_is_set_up_first_and_cannot_be_bypassed(clock, agency):
    agency.admin.put("/sign-in-policy", {"requires_authenticator": True})
    set_password(agency)
    assert agency.http.post("/api/v1/tokens", json={"name": "A"}).status_code == 403
    assert "One more step" in agency.http.get("/residents").text

    setup_response = agency.http.post(
        "/api/v1/me/authenticator", json={"password": PASSWORD}
    )
    totp = pyotp.TOTP(setup_response.json()["secret"])
    agency.http.post("/api/v1/me/authenticator/confirmation", json={"code": totp.now()})
    assert agency.http.get("/api/v1/residents").status_code == 200

    clock.shift(30)
    codes = ["", "000000", totp.now(), totp.now()]
    assert [sign_in(agency, code=code).status_code for code in codes] == [
        422,
        422,
        204,
        422,
    ]
    [admin_user] = agency.admin.get("/users")
    link = agency.admin.post(f"/users/{admin_user['id']}/password-link")[
        "password_link"
    ]
    agency.admin.password_link = link
    assert set_password(agency).status_code == 422
    agency.admin.delete(f"/users/{admin_user['id']}/authenticator")
    assert set_password(agency).status_code == 204


def test_changing_a_password_takes_the_old_one_and_signs_others_out(agency):
    set_password(agency)
    old_session_headers = {"Cookie": f"carelens={agency.http.cookies['carelens']}"}
    change = {"password": "wrong", "new_password": "a quite different one"}
    agency.admin.put("/me/password", change, status=422)
    agency.admin.put("/me/password", change | {"password": PASSWORD})

    assert (
        agency.http.get("/api/v1/tokens", headers=old_session_headers).status_code
        == 401
    )
    assert sign_in(agency, password="a quite different one").status_code == 204


@pytest.mark.parametrize(
    "header", [{"Origin": "https://other.example"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_another_site_cannot_act_for_a_signed_in_browser(agency, header):
    set_password(agency)
    response = agency.http.post("/api/v1/residents", json={"name": "A"}, headers=header)

    assert response.status_code == 403
    assert response.headers["content-type"] == "application/problem+json"


def test_tokens_and_keys_are_stored_only_as_hashes(agency):
    secrets = {agency.admin.token, agency.add_device("skeleton").token}
    with agency.open_scope() as scope:
        stored_hashes = {
            *scope.all(select(Credential.secret_hash)),
            *scope.all(select(Device.key_hash)),
        }

    assert len(stored_hashes) == 3
    assert not any(
        secret[4:] in stored_hash for secret in secrets for stored_hash in stored_hashes
    )


def test_revoking_a_token_or_disabling_its_user_ends_it(agency):
    user = agency.clinician
    extra_token = user.post("/tokens", {"name": "Script"})
    user.delete(f"/tokens/{extra_token['id']}")
    user.get(
        "/residents",
        headers={"Authorization": f"Bearer {extra_token['token']}"},
        status=401,
    )

    agency.admin.patch(f"/users/{user.user_id}", {"disabled": True})
    user.get("/residents", status=401)


def test_the_last_admin_stays(agency):
    [admin] = agency.admin.get("/users")
    agency.admin.patch(f"/users/{admin['id']}", {"roles": ["clinician"]}, status=409)


@pytest.mark.parametrize(
    ("role", "allowed_paths", "forbidden_paths"),
    [
        ("coordinator", ["/visits", "/devices"], ["/assessments", "/users", "/models"]),
        ("clinician", ["/residents", "/alerts"], ["/visits", "/caregivers", "/plans"]),
        ("caregiver", ["/visits", "/tasks"], ["/residents", "/caregivers", "/plans"]),
    ],
)
def test_each_role_sees_its_own_part(agency, role, allowed_paths, forbidden_paths):
    for path in allowed_paths:
        getattr(agency, role).get(path, status=200)
    for path in forbidden_paths:
        getattr(agency, role).get(path, status=403)


def test_reading_and_changing_people_is_logged_by_id_and_device_posts_are_not(agency):
    resident = agency.add_resident("Ada Resident")
    camera = agency.add_device("motion", resident_id=resident)
    agency.admin.get(f"/residents/{resident}")
    camera.send_samples({})

    log = agency.admin.get("/audit-log")
    assert [entry["action"].split()[0] for entry in log] == ["GET", "POST", "POST"]
    assert log[0]["subject_ids"] == log[2]["subject_ids"] == [resident]
    assert "Ada" not in str(log)
