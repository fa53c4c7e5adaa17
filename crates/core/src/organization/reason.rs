//! The reasons of a hub and of `scan --org`.

crate::reason::reasons! {
    REGION_NOT_ENABLED = Skipped "region-not-enabled" "The account has not enabled the region, so it has no resources there.";
    ACCOUNT_NOT_SERVED = Skipped "account-not-served" "The hub does not serve this account or region, or could not confirm that it does. No role was assumed.";
    ACTION_REFUSED = Skipped "action-refused" "A queue message asked for a sweep or another action, and did not come from the hub's own schedule.";
    SWEEP_SUPERSEDED = Skipped "sweep-superseded" "A queued sweep was dropped, because a later one has run or is due.";
    ORGANIZATION_LIMIT = Waiting "organization-limit" "The daily limit on deletions for the whole organization is reached.";
    SWEEPS_QUEUED = Done "sweeps-queued" "The hub sent one message for each account and region.";
    ACCOUNT_REACHABLE = Done "account-reachable" "An account that could not be reached can be reached again.";
    ACCOUNT_NOT_SWEPT = NeedsPerson "account-not-swept" "`doctor`: three sweeps in a row did not complete in an account's region.";
    ASLEEP_NOT_SERVED = NeedsPerson "asleep-not-served" "The group is asleep in an account or region that the hub no longer serves, and the hub has not woken it.";
    UNIT_NOT_FOUND = NeedsPerson "unit-not-found" "An organizational unit in the hub's `accounts` does not exist. The other accounts are served.";
    ACCOUNT_UNREACHABLE = Failed "account-unreachable" "The role in a member account cannot be assumed, so nothing in the account was read.";
}
