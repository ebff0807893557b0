//! The gRPC face of heartbeat.

use std::sync::Arc;

use daybeat_proto::v1::{heartbeat_server::Heartbeat, *};
use daybeat_runtime::{Caller, Result};
use tonic::{Request, Response, codegen::BoxStream};

use crate::{Core, api::tasks::Decision};

pub struct Service(pub Arc<Core>);

#[deny(clippy::missing_trait_methods)]
#[async_trait::async_trait]
impl Heartbeat for Service {
    async fn put_agent(&self, request: Request<Agent>) -> Result<Response<Agent>> {
        let (caller, message) = Caller::of(request)?;
        self.0.save_agent(&caller, message).await.map(Response::new)
    }

    async fn get_agent(&self, request: Request<ById>) -> Result<Response<Agent>> {
        let (caller, message) = Caller::of(request)?;
        self.0.show_agent(&caller, &message.id).await.map(Response::new)
    }

    async fn list_agents(&self, request: Request<Page>) -> Result<Response<Agents>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_agents(&caller, message).await.map(Response::new)
    }

    async fn delete_agent(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.remove_agent(&caller, &message.id).await.map(|()| Response::new(Nothing {}))
    }

    async fn pause_agent(&self, request: Request<ById>) -> Result<Response<Agent>> {
        let (caller, message) = Caller::of(request)?;
        self.0.set_paused(&caller, &message.id, true).await.map(Response::new)
    }

    async fn resume_agent(&self, request: Request<ById>) -> Result<Response<Agent>> {
        let (caller, message) = Caller::of(request)?;
        self.0.set_paused(&caller, &message.id, false).await.map(Response::new)
    }

    async fn wake_agent(&self, request: Request<WakeRequest>) -> Result<Response<Turn>> {
        let (caller, message) = Caller::of(request)?;
        self.0.ask_to_wake(&caller, message).await.map(Response::new)
    }

    async fn test_target(&self, request: Request<ById>) -> Result<Response<TargetResult>> {
        let (caller, message) = Caller::of(request)?;
        self.0.try_target(&caller, &message.id).await.map(Response::new)
    }

    async fn add_thought(&self, request: Request<PrivateThought>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.keep_thought(&caller, message).await.map(|()| Response::new(Nothing {}))
    }

    async fn list_turns(&self, request: Request<AgentPage>) -> Result<Response<Turns>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_turns(&caller, message).await.map(Response::new)
    }

    async fn observe(&self, request: Request<Observation>) -> Result<Response<Observation>> {
        let (caller, message) = Caller::of(request)?;
        self.0.add_observation(&caller, message).await.map(Response::new)
    }

    async fn put_fleet(&self, request: Request<Fleet>) -> Result<Response<Fleet>> {
        let (caller, message) = Caller::of(request)?;
        self.0.save_fleet(&caller, message).await.map(Response::new)
    }

    async fn get_fleet(&self, request: Request<Nothing>) -> Result<Response<Fleet>> {
        let (caller, Nothing {}) = Caller::of(request)?;
        self.0.fleet_for(&caller).await.map(Response::new)
    }

    async fn pause_fleet(&self, request: Request<Nothing>) -> Result<Response<Fleet>> {
        let (caller, Nothing {}) = Caller::of(request)?;
        self.0.set_fleet_paused(&caller, true).await.map(Response::new)
    }

    async fn resume_fleet(&self, request: Request<Nothing>) -> Result<Response<Fleet>> {
        let (caller, Nothing {}) = Caller::of(request)?;
        self.0.set_fleet_paused(&caller, false).await.map(Response::new)
    }

    async fn set_reminder(&self, request: Request<Reminder>) -> Result<Response<Message>> {
        let (caller, message) = Caller::of(request)?;
        self.0.remind(&caller, message).await.map(Response::new)
    }

    async fn put_job(&self, request: Request<Job>) -> Result<Response<Job>> {
        let (caller, message) = Caller::of(request)?;
        self.0.save_job(&caller, message).await.map(Response::new)
    }

    async fn delete_job(&self, request: Request<JobId>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.remove_job(&caller, message).await.map(|()| Response::new(Nothing {}))
    }

    async fn add_task(&self, request: Request<Task>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.new_task(&caller, message).await.map(Response::new)
    }

    async fn get_task(&self, request: Request<TaskId>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.show_task(&caller, message).await.map(Response::new)
    }

    async fn list_tasks(&self, request: Request<TaskPage>) -> Result<Response<Tasks>> {
        let (caller, message) = Caller::of(request)?;
        self.0.page_of_tasks(&caller, message).await.map(Response::new)
    }

    async fn update_task(&self, request: Request<TaskUpdate>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.report_on_task(&caller, message).await.map(Response::new)
    }

    async fn approve_task(&self, request: Request<TaskId>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.decide_task(&caller, message, Decision::Approve).await.map(Response::new)
    }

    async fn reject_task(&self, request: Request<TaskId>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.decide_task(&caller, message, Decision::Reject).await.map(Response::new)
    }

    async fn cancel_task(&self, request: Request<TaskId>) -> Result<Response<Task>> {
        let (caller, message) = Caller::of(request)?;
        self.0.drop_task(&caller, message).await.map(Response::new)
    }

    async fn answer_wake(&self, request: Request<WakeAnswer>) -> Result<Response<Turn>> {
        let (caller, message) = Caller::of(request)?;
        self.0.answer(&caller, message).await.map(Response::new)
    }

    async fn get_anchor(&self, request: Request<AnchorRequest>) -> Result<Response<Anchoring>> {
        let (caller, message) = Caller::of(request)?;
        self.0.anchoring(&caller, message).await.map(Response::new)
    }

    async fn anchor_transcript(
        &self,
        request: Request<TranscriptRequest>,
    ) -> Result<Response<Transcript>> {
        let (caller, message) = Caller::of(request)?;
        self.0.transcript(&caller, message).await.map(Response::new)
    }

    async fn check_dates(&self, request: Request<DateCheckRequest>) -> Result<Response<DateCheck>> {
        let (caller, message) = Caller::of(request)?;
        self.0.date_check(&caller, message).await.map(Response::new)
    }

    async fn export_share(&self, request: Request<PersonalPage>) -> Result<Response<PersonalData>> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.0.export(&page).await.map(Response::new)
    }

    async fn erase_share(&self, request: Request<PersonalPage>) -> Result<Response<Erasure>> {
        let (caller, page) = Caller::of(request)?;
        caller.require_service()?;
        self.0.erase(&page).await.map(Response::new)
    }

    async fn get_dreamer(&self, request: Request<DreamerRequest>) -> Result<Response<Dreamer>> {
        let (caller, message) = Caller::of(request)?;
        self.0.dreamer(&caller, message).await.map(Response::new)
    }

    async fn run_dream(&self, request: Request<DreamRequest>) -> Result<Response<DreamReply>> {
        let (caller, message) = Caller::of(request)?;
        self.0.ask_to_dream(&caller, message).await.map(Response::new)
    }

    async fn put_recollection(&self, request: Request<Recollection>) -> Result<Response<Nothing>> {
        let (caller, message) = Caller::of(request)?;
        self.0.recollect(&caller, message).await.map(|()| Response::new(Nothing {}))
    }

    async fn pull_wake(&self, request: Request<PullRequest>) -> Result<Response<Pulled>> {
        let (caller, message) = Caller::of(request)?;
        Ok(Response::new(Pulled { wake: self.0.pull(&caller, message).await? }))
    }

    async fn stream_wakes(&self, request: Request<ById>) -> Result<Response<BoxStream<Wake>>> {
        let (caller, message) = Caller::of(request)?;
        Ok(Response::new(Box::pin(self.0.clone().wakes(&caller, message.id).await?)))
    }
}
