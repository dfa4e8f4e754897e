"""From a failing case to a finding: reduced, blamed, and told apart from other bugs."""
