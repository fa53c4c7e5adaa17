//! Delivery: the temporary queues, the alarm and the documented filter.

use remediator_aws::TestResources;
use remediator_core::verify::assumptions::{ALARM_DELIVERY, SNS_FILTER};
use remediator_core::verify::delivery::{Subject, dropped, parse};
use remediator_core::verify::run::Part;
use remediator_core::verify::verdict::{self, EVENT_LIMIT, happened};
use remediator_engine::Error;

use super::pass::{Flow, Pass, Stop};

const SUBSCRIBE: &str = "subscribe";

/// The queues and the alarm are beside the topic, which for a hub is not in the member.
pub fn beside_topic(pass: &Pass) -> TestResources<'_> {
    TestResources { aws: &pass.deployment.session.aws, ..pass.resources() }
}

/// Each part calls this before it causes a notice.
pub async fn subscribe(pass: &Pass) -> Flow {
    let work = async {
        for is_filtered in [false, true] {
            let (topic, arn) = (&pass.deployment.topic, pass.deployment.queue_arn(is_filtered));
            match beside_topic(pass).subscribe_queue(topic, &arn, is_filtered).await {
                Err(error) if error.code.ends_with("QueueDeletedRecently") => {
                    return Err(Stop::waiting("SQS to release the names of the last run's queues"));
                }
                other => other?,
            }
        }
        Ok(())
    };
    pass.act(SUBSCRIBE, work).await.map(drop)
}

/// Moves what the queues hold about the test resources into the run's record.
pub async fn receive(pass: &Pass) -> Result<(), Error> {
    let alarm = pass.deployment.names.alarm();
    let is_ours = |name: &str| name == alarm || pass.run.borrow().steps.values().any(|step| step.value == name);
    for is_filtered in [false, true].into_iter().filter(|_| pass.step(SUBSCRIBE).is_some()) {
        let keep = async |bodies: Vec<&str>| {
            let found: Vec<_> = bodies.iter().flat_map(|body| parse(body, is_filtered, is_ours)).collect();
            pass.run.borrow_mut().deliveries.extend(found);
            pass.save().await
        };
        beside_topic(pass).drain_queue(is_filtered, keep).await?;
    }
    Ok(())
}

pub async fn run(pass: &Pass) -> Flow {
    subscribe(pass).await?;
    let raised_at = pass.act("alarm", beside_topic(pass).raise_alarm(&pass.deployment.topic)).await?;
    let has_alarm = async { Ok(pass.run.borrow().deliveries.iter().any(|it| it.subject == Subject::Alarm)) };
    let wait = pass.wait("the alarm's message", raised_at, EVENT_LIMIT, has_alarm).await?;
    pass.find(ALARM_DELIVERY, happened(&wait, "the alarm's message"));

    if !pass.has_ended(Part::Probe) {
        return Err(Stop::waiting("notices to filter"));
    }
    let has_all = async { Ok(dropped(&pass.run.borrow().deliveries) == 0) };
    pass.wait("the filtered queue", pass.now(), EVENT_LIMIT, has_all).await?;
    let finding = verdict::filter(&pass.run.borrow().deliveries);
    pass.find(SNS_FILTER, finding);
    Ok(())
}
