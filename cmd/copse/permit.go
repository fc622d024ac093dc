package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

// applicationCommands guard other services than folders. Most people never need them.
func (c *cli) applicationCommands() []*cobra.Command {
	commands := []*cobra.Command{c.registerCommand(), c.withdrawCommand(), c.grantCommand(), c.permitCommand()}
	for _, cmd := range commands {
		cmd.Hidden = true
	}
	return commands
}

func say(text string) func(io.Writer, api.Nothing) {
	return func(w io.Writer, _ api.Nothing) { fmt.Fprintln(w, line(text)) }
}

func (c *cli) registerCommand() *cobra.Command {
	var request api.RegisterRequest
	cmd := &cobra.Command{
		Use:   "register APPLICATION [ACTION...]",
		Short: "Name a service's resource, its actions and its keys",
		Long: `Registers an application, or adds to one. A service's key is the id of the device that
checks its permits, as ` + "`copse status --json`" + ` gives it there. It takes a network admin.`,
		Example: `  copse register door open lock --service KEY`,
		Args:    cobra.MinimumNArgs(1),
		RunE: c.action(func(ctx context.Context, args []string) error {
			request.Application, request.Actions = args[0], args[1:]
			return ask(ctx, c, api.Register, request, say("Registered "+args[0]+"."))
		}),
	}
	cmd.Flags().Func("service", "a `KEY` that may serve it", keys(&request.Services))
	return networkFlag(cmd, &request.On)
}

func (c *cli) withdrawCommand() *cobra.Command {
	var request api.WithdrawRequest
	cmd := &cobra.Command{
		Use:   "withdraw APPLICATION",
		Short: "End an application and its grants, or one of its keys",
		Long:  `Registering the application again revives no grant.`,
		Example: `  copse withdraw door --service KEY
  copse withdraw door`,
		Args: cobra.ExactArgs(1),
		RunE: c.action(func(ctx context.Context, args []string) error {
			request.Application = args[0]
			return ask(ctx, c, api.Withdraw, request, say("Withdrawn."))
		}),
	}
	cmd.Flags().Func("service", "withdraw only this `KEY`", func(text string) error {
		request.Service = new(wire.Key)
		return request.Service.UnmarshalText([]byte(text))
	})
	return networkFlag(cmd, &request.On)
}

func (c *cli) grantCommand() *cobra.Command {
	var request api.GrantRequest
	var expires duration
	cmd := &cobra.Command{
		Use:   "grant DEVICE APPLICATION ACTION",
		Short: "Give a device an action on an application, or take it back",
		Long: `DEVICE is a whole id, or a member of one of the network's folders. The application "network"
is the network itself, whose actions are admin, create-space and inspect-audit.

A network admin's grant stands by itself. Anyone else's is delegated from their own, may not
outlast it, and dies with it.`,
		Example: `  copse grant laptop door open --expires 30d
  copse grant laptop network create-space
  copse grant laptop door open --revoke`,
		Args: cobra.ExactArgs(3),
		RunE: c.action(func(ctx context.Context, args []string) error {
			request.Device, request.Application, request.Action, request.Lifetime = args[0], args[1], args[2], time.Duration(expires)
			done := "Granted to"
			if request.Revoke {
				done = "Taken from"
			}
			return ask(ctx, c, api.Grant, request, func(w io.Writer, g api.Granted) {
				fmt.Fprintf(w, "%s %s.\n", done, called(g.Name, g.ID))
			})
		}),
	}
	cmd.Flags().Var(&expires, "expires", "how long it lasts (default: for ever)")
	cmd.Flags().BoolVar(&request.Delegable, "delegable", false, "let the device pass it on")
	cmd.Flags().BoolVar(&request.Revoke, "revoke", false, "end the grant, and all that were delegated from it")
	cmd.MarkFlagsMutuallyExclusive("revoke", "expires")
	cmd.MarkFlagsMutuallyExclusive("revoke", "delegable")
	return networkFlag(cmd, &request.On)
}

func (c *cli) permitCommand() *cobra.Command {
	var on api.On
	return networkFlag(family("permit", "Ask for, or check, a certified permit", `A permit proves to one service, for under five seconds, that a device has an action. No
single replica can forge one. The service's daemon must be running.

  service:  challenge=$(copse permit challenge DEVICE door open)
  device:   permit=$(copse permit ask door open --service KEY --challenge "$challenge")
  service:  copse permit check "$challenge" "$permit" && open-the-door`,
		c.permitChallengeCommand(&on), c.permitAskCommand(&on), c.permitCheckCommand(&on)), &on)
}

func printBase64(w io.Writer, b []byte) { fmt.Fprintln(w, base64.StdEncoding.EncodeToString(b)) }

func (c *cli) permitChallengeCommand(on *api.On) *cobra.Command {
	return &cobra.Command{
		Use:     "challenge DEVICE APPLICATION ACTION",
		Short:   "Print a challenge for a device to answer",
		Long:    `The service must know by its own means that it is talking to that device.`,
		Example: `  copse permit challenge 3f9a1c...e7 door open`,
		Args:    cobra.ExactArgs(3),
		RunE: c.action(func(ctx context.Context, args []string) error {
			if _, err := api.Dial(ctx, c.home); err != nil {
				return errors.New("a challenge dies with the process that made it; start `copse run` first")
			}
			request := api.AccessRequest{On: *on, Device: args[0], Access: node.Access{Application: args[1], Action: args[2]}}
			return ask(ctx, c, api.Challenge, request, printBase64)
		}),
	}
}

func (c *cli) permitAskCommand(on *api.On) *cobra.Command {
	var request api.AuthoriseRequest
	cmd := &cobra.Command{
		Use:   "ask APPLICATION ACTION",
		Short: "Have the committee certify this device's action",
		Long:  `Prints the permit that answers a challenge. With none, it only says whether this device has the action.`,
		Example: `  copse permit ask door open
  copse permit ask door open --service KEY --challenge "$challenge"`,
		Args: cobra.ExactArgs(2),
		RunE: c.action(func(ctx context.Context, args []string) error {
			request.On, request.Access = *on, node.Access{Application: args[0], Action: args[1]}
			return ask(ctx, c, api.Authorise, request, func(w io.Writer, permit []byte) {
				if permit == nil {
					fmt.Fprintln(w, "Permitted.")
				} else {
					printBase64(w, permit)
				}
			})
		}),
	}
	cmd.Flags().Func("service", "the `KEY` of the service that made the challenge", func(text string) error {
		return request.Service.UnmarshalText([]byte(text))
	})
	cmd.Flags().Func("challenge", "the `TEXT` that its permit challenge printed", func(text string) (err error) {
		request.Challenge, err = base64.StdEncoding.DecodeString(text)
		return err
	})
	cmd.MarkFlagsRequiredTogether("service", "challenge")
	return cmd
}

func (c *cli) permitCheckCommand(on *api.On) *cobra.Command {
	return &cobra.Command{
		Use:     "check CHALLENGE PERMIT",
		Short:   "Exit with 0 only if the permit answers this daemon's challenge, now",
		Long:    `A challenge takes one answer. Act on the outcome at once.`,
		Example: `  copse permit check "$challenge" "$permit"`,
		Args:    cobra.ExactArgs(2),
		RunE: c.action(func(ctx context.Context, args []string) error {
			challenge, err1 := base64.StdEncoding.DecodeString(args[0])
			answer, err2 := base64.StdEncoding.DecodeString(args[1])
			if err1 != nil || err2 != nil {
				return fmt.Errorf("%w: the challenge or the permit is not base64", node.ErrRefused)
			}
			return ask(ctx, c, api.CheckPermit, api.PermitRequest{On: *on, Challenge: challenge, Answer: answer}, say("Permitted."))
		}),
	}
}
