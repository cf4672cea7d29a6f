from harness.mobility import AssessmentScenario


def test_the_assessments_page_leads_with_declines_and_tests_to_repeat(agency):
    scenario, ada = AssessmentScenario(agency), agency.add_resident()
    scenario.add_assessment(ada, 0.1, age_days=30)
    scenario.add_assessment(ada, 0.6, age_days=2)
    refused_id = scenario.add_assessment(
        agency.add_resident("Ben"), 0.2, declared_task="walk"
    )

    agency.run_jobs()
    page = scenario.clinician.get_page("/assessments")
    assert (
        page.index("To look at")
        < page.index("To record again")
        < page.index("All recordings")
    )

    scenario.clinician.patch(f"/assessments/{refused_id}", {"task": "tug"})
    agency.run_jobs()
    assert "To record again" not in scenario.clinician.get_page("/assessments")


def test_a_rollback_is_explained_on_models_and_caregivers(visit_scenario):
    admin = visit_scenario.agency.admin
    assert "Nothing needs your attention" in admin.get_page("/models")

    admin.post(f"/models/{admin.get('/models')[0]['id']}/rollback")

    assert "No earlier version is in use" in admin.get_page("/models")
    assert "rolled the agency’s model back" in admin.get_page("/caregivers")
