"""One `NavigateToPose` goal, from its sending to its end."""

from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal

from waylog.connectors.executors.executor import SkillOutcome


class Nav2Goal:
    """One `NavigateToPose` goal, followed from its sending to its end.

    Its coroutines run in the node's thread. Any thread may read its `outcome`.
    """

    def __init__(self, client: Any, goal: Any) -> None:
        self.outcome = SkillOutcome("started")
        self.is_rejected = False
        """Whether Nav2 refused the goal, as it does until it is active. The robot has not moved."""
        self._client, self._goal = client, goal
        self._handle: Any = None

    async def run(self) -> None:
        """Send the goal, wait for its result, and set `outcome`."""
        handle = await self._client.send_goal_async(self._goal)
        if not handle.accepted:
            self.is_rejected = True
            return
        self._handle = handle
        answer = await handle.get_result_async()
        if answer.status == GoalStatus.STATUS_SUCCEEDED:
            self.outcome = SkillOutcome("finished", stationary=True)
        elif answer.status == GoalStatus.STATUS_CANCELED:
            self.fail("the Nav2 goal was cancelled")
        else:
            code, text = (getattr(answer.result, name, "") for name in ("error_code", "error_msg"))
            self.fail(f"Nav2 aborted the goal{f' with error {code}' if code else ''}{text and f': {text}'}")

    async def cancel(self) -> None:
        """Ask Nav2 to cancel the goal.

        It does nothing until Nav2 has accepted the goal, so ask again for as long as that runs.
        """
        if self._handle and not self.outcome.has_stopped:
            answer = await self._handle.cancel_goal_async()
            if answer.return_code == CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID:
                self.fail("Nav2 no longer knows the goal; it may have restarted")

    def fail(self, reason: str) -> None:
        """Mark the goal as failed, unless it has already ended."""
        if not self.outcome.has_stopped:
            self.outcome = SkillOutcome("failed", stationary=True, reason=reason)
