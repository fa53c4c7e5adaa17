//! The reasons of a hub and of `scan --org`.

crate::reason::reasons! {
    REGION_NOT_ENABLED = Skipped "region-not-enabled" "The account has not enabled the region, so it has no resources there.";
    ACCOUNT_NOT_SERVED = Skipped "account-not-served" "The hub does not serve this account or region, or could not confirm that it does. No role was assumed.";
    ACCOUNT_NOT_ENROLLED = Skipped "account-not-enrolled" "The function's role in the account has never worked, or the account was forgotten. The function tries again at each sweep.";
    ACCOUNT_NOT_CHECKED = Skipped "account-not-checked" "`doctor --account` assumed no role, so it shows only what the hub has recorded.";
    ACCOUNT_STILL_SERVED = Skipped "account-still-served" "`forget`: the function still serves the account there, so that part is not forgotten.";
    ACTION_REFUSED = Skipped "action-refused" "A queue message asked for a sweep or another action, and did not come from the hub's own schedule.";
    SWEEP_SUPERSEDED = Skipped "sweep-superseded" "A queued sweep was dropped, because a later one has run or is due.";
    ORGANIZATION_LIMIT = Waiting "organization-limit" "The daily limit on deletions for the whole organization is reached.";
    SWEEPS_QUEUED = Done "sweeps-queued" "The hub sent one message for each account and region.";
    ACCOUNT_REACHABLE = Done "account-reachable" "An account that could not be reached can be reached again.";
    ACCOUNT_FORGOTTEN = Done "account-forgotten" "`forget`: the account is no longer reported. Its records and its history are kept.";
    UNFINISHED_WORK = NeedsPerson "unfinished-work" "`forget`: the account has a snapshot that will not expire, or a deletion that will not be checked.";
    ACCOUNT_NOT_SWEPT = NeedsPerson "account-not-swept" "`doctor`: three sweeps in a row did not complete in an account's region, or the hub cannot assume a role that exists.";
    ASLEEP_NOT_SERVED = NeedsPerson "asleep-not-served" "A group is asleep, or a NodePool is limited, in an account or region that the hub no longer serves, and the hub has not woken it.";
    UNIT_NOT_FOUND = NeedsPerson "unit-not-found" "An organizational unit does not exist. In `accounts` it counts as empty. In `exclude_accounts` it counts as a failed listing.";
    ACCOUNT_UNREACHABLE = Failed "account-unreachable" "The role in a member account cannot be assumed, so nothing in the account was read.";
}
