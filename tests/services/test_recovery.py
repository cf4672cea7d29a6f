from tests.support.messages import extract_link

PASSWORD = "a long enough password"


def request_password_reset(alert_scenario, name="nina"):
    body = {"email": f"{name}@elm.example"}
    response = alert_scenario.agency.http.post("/api/v1/password/forgotten", json=body)
    alert_scenario.agency.run_jobs()
    return response.status_code, response.text, sorted(response.headers)


def submit_password_link(alert_scenario, link):
    body = {"secret": link.rpartition("/")[2], "password": PASSWORD}
    return alert_scenario.agency.http.post("/api/v1/password", json=body).status_code


def test_an_emailed_link_sets_the_password_once_and_within_the_hour(
    alert_scenario, inbox
):
    request_password_reset(alert_scenario)
    alert_scenario.advance_clock(60)
    assert (
        submit_password_link(alert_scenario, extract_link(inbox.pop_messages()[0]))
        == 401
    )

    request_password_reset(alert_scenario, "Nina")
    link = extract_link(inbox.pop_messages()[0])

    assert [
        submit_password_link(alert_scenario, link),
        submit_password_link(alert_scenario, link),
    ] == [204, 401]
    body = {"email": "nina@elm.example", "password": PASSWORD}
    assert (
        alert_scenario.agency.http.post("/api/v1/sign-in", json=body).status_code == 204
    )
    assert "clu_" not in str(alert_scenario.list_deliveries(""))


def test_every_address_gets_the_same_response_and_emails_are_rate_limited(
    alert_scenario, inbox
):
    alert_scenario.admin.patch(
        f"/users/{alert_scenario.omar.user_id}", {"disabled": True}
    )
    responses = [
        request_password_reset(alert_scenario, name)
        for name in ["nobody", "omar", *["nina"] * 5]
    ]

    assert responses == [responses[0]] * 7
    assert responses[0][0] == 202
    assert inbox.pop_recipient_names() == ["nina"] * 3


def test_with_no_email_the_page_says_to_ask_an_admin(alert_scenario):
    assert (
        "ask your admin for a link" in alert_scenario.agency.http.get("/password").text
    )
    assert request_password_reset(alert_scenario)[0] == 409


def test_an_invitation_is_emailed_and_either_link_works(alert_scenario, inbox):
    user_body = {"email": "pat@elm.example", "name": "Pat", "roles": ["clinician"]}
    displayed_link = alert_scenario.admin.post("/users", user_body)["password_link"]
    caregiver = alert_scenario.admin.post("/caregivers", {"name": "Cara"})["id"]
    path = f"/caregivers/{caregiver}/invitation"
    alert_scenario.admin.post(path, {"email": "cara@elm.example"})
    request_password_reset(alert_scenario, "pat")

    pat_link, cara_link, _reset_link = map(extract_link, inbox.pop_messages())
    assert [
        submit_password_link(alert_scenario, link)
        for link in (displayed_link, pat_link, cara_link)
    ] == [204, 401, 204]


def test_an_address_cannot_name_a_second_recipient(agency):
    for address in ("a@elm.example,b@oak.example", "a@elm.example\nBcc:b"):
        user_body = {"email": address, "name": "A", "roles": ["clinician"]}
        agency.admin.post("/users", user_body, status=422)
