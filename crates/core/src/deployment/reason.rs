//! The reasons of `pause`, `resume` and `doctor`.

crate::reason::reasons! {
    PAUSE_SET = Done "pause-set" "`pause`: the function changes nothing until `remediator resume`.";
    PAUSE_LIFTED = Done "pause-lifted" "`resume`: the function makes changes again.";
    ALREADY_PAUSED = Skipped "already-paused" "`pause`: the function was already paused, and that pause continues.";
    NOT_PAUSED = Skipped "not-paused" "`resume`: the function was not paused.";
    CHECK_PASSED = Done "check-passed" "`doctor`: this part of the deployment is healthy.";
    FUNCTION_OFF = Skipped "function-off" "`doctor`: the function has no schedule, no rule and no recent sweep.";
    ASLEEP = Waiting "asleep" "`pause` and `doctor`: the group is asleep or the NodePools are limited. Neither is woken while `capacity` is paused.";
    FIRST_SWEEP_DUE = Waiting "first-sweep-due" "`doctor`: the deployment is new, and the function has not swept yet.";
    NOT_DEPLOYED = NeedsPerson "not-deployed" "`doctor`: no function of this name is deployed in the region.";
    PART_MISSING = NeedsPerson "part-missing" "`doctor`: the table, the queue, the topic, a rule, its target or a schedule does not exist.";
    TRIGGER_DISABLED = NeedsPerson "trigger-disabled" "`doctor`: a rule or a schedule is disabled.";
    NO_RECENT_SWEEP = NeedsPerson "no-recent-sweep" "`doctor`: three sweeps in a row did not run.";
    NO_LOGGING_TRAIL = NeedsPerson "no-logging-trail" "`doctor`: no trail logs write calls in the region, so only sweeps find them.";
    DEAD_LETTERS = NeedsPerson "dead-letters" "`doctor`: events were not delivered or not handled, and are in the queue.";
    NO_SUBSCRIBER = NeedsPerson "no-subscriber" "`doctor`: the topic has no confirmed subscriber.";
}
