"""The status of background jobs and stored models, for administrators."""
